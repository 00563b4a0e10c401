"""The magnetic parameters, under their JSOC names."""

import re
from collections.abc import Iterable
from typing import Literal

Series = Literal["definitive", "nrt"]
SERIES: tuple[Series, ...] = ("definitive", "nrt")

DEFAULT_PARAMETERS = (
    "USFLUX",
    "MEANGAM",
    "MEANGBT",
    "MEANGBZ",
    "MEANGBH",
    "MEANJZD",
    "TOTUSJZ",
    "MEANJZH",
    "TOTUSJH",
    "ABSNJZH",
    "SAVNCPP",
    "MEANPOT",
    "TOTPOT",
    "MEANSHR",
    "SHRGT45",
    "R_VALUE",
    "AREA_ACR",
)
SHARP_PARAMETERS = (*DEFAULT_PARAMETERS, "MEANALP")
# From `cgem.lorentz`, which has no near-real-time version.
LORENTZ_PARAMETERS = ("TOTBSQ", "TOTFX", "TOTFY", "TOTFZ", "EPSX", "EPSY", "EPSZ")
ALL_PARAMETERS = (*SHARP_PARAMETERS, *LORENTZ_PARAMETERS)

#: Words that stand for several parameters.
PARAMETER_SETS = {"DEFAULT": DEFAULT_PARAMETERS, "ALL": ALL_PARAMETERS}
#: The form of a parameter's name. Capitals keep it apart from all other columns.
PARAMETER_NAME = r"[A-Z][A-Z0-9_]{0,39}"

#: What JSOC puts in every row, with status 0, for a keyword that the series lacks.
NO_SUCH_KEYWORD = "Invalid KeyLink"
#: In the order in which a forecast is explained: size first, since most others grow with it.
GROUPS = {
    "Size and flux": ("USFLUX", "AREA_ACR"),
    "Flux at the neutral line": ("R_VALUE",),
    "Electric currents": ("TOTUSJZ", "SAVNCPP", "MEANJZD"),
    "Helicity and twist": ("TOTUSJH", "ABSNJZH", "MEANJZH", "MEANALP"),
    "Free energy": ("TOTPOT", "MEANPOT"),
    "Shear and inclination": ("MEANSHR", "SHRGT45", "MEANGAM"),
    "Field gradients": ("MEANGBT", "MEANGBZ", "MEANGBH"),
    "Lorentz force": LORENTZ_PARAMETERS,
}
#: Those whose values an explanation keeps, with their meanings and JSOC's units.
KEY_PARAMETERS = {
    "USFLUX": ("Unsigned flux", "Mx"),
    "R_VALUE": ("Flux at the neutral line", "log Mx"),
    "TOTUSJH": ("Current helicity", "G²/m"),
    "TOTPOT": ("Free energy", "erg/cm"),
    "MEANSHR": ("Mean shear angle", "°"),
}

#: Unsigned flux in Mx. Weaker patches come and go all the time, and hardly ever flare.
SIZEABLE_FLUX = 3e21


def own_parameters(names: Iterable[str]) -> list[str]:
    """The names that can be those of a user's own parameters."""
    taken = {*ALL_PARAMETERS, *PARAMETER_SETS}
    return [name for name in names if re.fullmatch(PARAMETER_NAME, name) and name not in taken]
