"""GOES classes, their peak fluxes in W/m², and the two flux scales."""

from datetime import UTC, datetime

import polars as pl

LETTER_EXPONENTS = {"A": -8, "B": -7, "C": -6, "M": -5, "X": -4}
LETTER_FLUX = {letter: float(f"1e{power}") for letter, power in LETTER_EXPONENTS.items()}

# Operational fluxes up to GOES-15 were multiplied by this; later ones are not.
OLD_SCALE_FACTOR = 0.7
FIRST_MODERN_SATELLITE = 16
# GOES-16 became SWPC's primary X-ray satellite in December 2019.
SCALE_CHANGE = datetime(2019, 12, 9, tzinfo=UTC)

# A flux of 9.999999e-6 was 1e-5 before it was stored as a float.
_ROUNDING_NOISE = 1 + 1e-6
_CLASS = r"^([ABCMX])(\d{1,2}(?:\.\d{1,4})?)?$"


def tidy_class(text: pl.Expr) -> pl.Expr:
    """A class in its usual spelling (``m 1,0`` is ``M1.0``), or null if the text is no class."""
    tidy = text.str.to_uppercase().str.replace_all(r"\s", "").str.replace(",", ".", literal=True)
    # A field of four characters holds X17 as "X17.", and a saturated detector gives "X28+".
    tidy = tidy.str.replace(r"^(.\d\d)[.+]$", "$1")
    return pl.when(tidy.str.contains(_CLASS) & ~tidy.str.contains(r"^.[0.]+$")).then(tidy)


def class_flux(goes_class: pl.Expr) -> pl.Expr:
    """The peak flux of a class such as ``M1.5``, ``X10`` or ``C``; null if it is no class."""
    tidy = tidy_class(goes_class)
    power = tidy.str.head(1).replace_strict(LETTER_EXPONENTS, default=None, return_dtype=pl.Int32)
    # Read as one decimal number, so that M1.0 is exactly the float 1e-5.
    return pl.format("{}e{}", tidy.str.extract(_CLASS, 2).fill_null("1"), power).cast(pl.Float64)


def flux_of(goes_class: str) -> float | None:
    """``class_flux`` for a single class."""
    return pl.select(class_flux(pl.lit(goes_class))).item()


def class_of_flux(flux: pl.Expr) -> pl.Expr:
    """The class of a peak flux, cut after one decimal as SWPC does; null if no flare has it."""
    letter = class_letter(flux * _ROUNDING_NOISE)
    unit = letter.replace_strict(LETTER_FLUX, default=None, return_dtype=pl.Float64)
    tenths = (flux * _ROUNDING_NOISE * 10 / unit).floor().cast(pl.Int64, strict=False)
    return pl.when(tenths.is_between(1, 999)).then(class_of_tenths(letter, tenths))


def class_of_tenths(letter: pl.Expr, tenths: pl.Expr) -> pl.Expr:
    """``X`` and 172 as ``X17.2``."""
    return pl.format("{}{}.{}", letter, tenths // 10, tenths % 10)


def class_letter(flux: pl.Expr) -> pl.Expr:
    """The letter of a peak flux: A to X, ``Q`` for zero, and null for null."""
    letter = pl.when(flux <= 0).then(pl.lit("Q")).when(flux < LETTER_FLUX["B"]).then(pl.lit("A"))
    for below, above in "BC", "CM", "MX":
        letter = letter.when(flux < LETTER_FLUX[above]).then(pl.lit(below))
    return letter.when(flux.is_not_null()).then(pl.lit("X"))


def on_both_scales(
    flux: pl.Expr, *, time: pl.Expr, satellite: pl.Expr, true_scale: pl.Expr
) -> tuple[pl.Expr, pl.Expr]:
    """A flux as it was reported at the time, and on today's scale.

    The satellite's number decides where it is known, and otherwise the date. ``true_scale``
    marks fluxes that were reprocessed to today's scale already.
    """
    early = time < SCALE_CHANGE
    old = (satellite < FIRST_MODERN_SATELLITE).fill_null(early)
    reported = pl.when(true_scale & early).then(_exact(flux * OLD_SCALE_FACTOR)).otherwise(flux)
    modern = pl.when(old & ~true_scale).then(_exact(flux / OLD_SCALE_FACTOR)).otherwise(flux)
    return reported, modern


def _exact(flux: pl.Expr) -> pl.Expr:
    """Drop rounding noise, which would leave an old C7.0 just short of M1.0."""
    return pl.format("{}e-15", (flux * 1e15).round().cast(pl.Int64)).cast(pl.Float64)


def class_name(flux: float) -> str:
    """The class of one flux. Rounded down, so that one just short of M1.0 does not read C10.0."""
    letter = ["A", *(letter for letter, floor in LETTER_FLUX.items() if flux >= floor)][-1]
    return f"{letter}{int(round(flux / LETTER_FLUX[letter] * 10, 6)) / 10:.1f}"
