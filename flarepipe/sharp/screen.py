"""The screen that magnetic values pass before any dataset or forecast uses them.

A value is held against what is physically possible, against the patch's other parameters, and
against its own recent past. The last two go through ratios, since emergence and merges change a
patch's totals together and leave their ratios nearly as they were. Bounds lie a few times beyond
what all but one in 10,000 records of 2010-2014 and a live week of 2026 reach.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import polars as pl

from flarepipe.parameters import ALL_PARAMETERS, SIZEABLE_FLUX, own_parameters
from flarepipe.sharp.records import GOOD_QUALITY

#: A record's verdict depends on no record older than this, and on no later one.
LOOK_BACK = timedelta(hours=30)
#: In records: two hours, half a day and a day. A ratio has jumped if it is far from two of them.
_JUMP_LAGS = (10, 60, 120)
_STUCK_LAGS = (1, 5, 15)
#: What programs write, with either sign, where they have no value.
_FILL_VALUES = (999, 9999, 99999, 999999, 32767, 32768, 65535, 2**31, 1e30)

#: In JSOC's units. The totals leave room for ten times NOAA 12192, the largest region of its cycle.
_LIMITS: dict[str, tuple[float, float]] = {
    "USFLUX": (1e15, 3e24),
    "TOTUSJZ": (1e7, 3e15),
    "TOTUSJH": (1e-4, 2e5),
    "ABSNJZH": (0, 5e4),
    "SAVNCPP": (1, 2e15),
    "TOTPOT": (1e15, 1e26),
    "AREA_ACR": (0, 1e5),
    "MEANGAM": (3, 90),
    "MEANGBT": (3, 800),
    "MEANGBZ": (3, 800),
    "MEANGBH": (3, 500),
    "MEANPOT": (10, 2e5),
    "MEANSHR": (2, 120),
    "SHRGT45": (0, 100),
    "R_VALUE": (0, 7),
    "MEANJZD": (-50, 50),
    "MEANJZH": (-0.5, 0.5),
    "MEANALP": (-3, 3),
    "TOTBSQ": (1, 1e14),
    **dict.fromkeys(("TOTFX", "TOTFY", "TOTFZ"), (-1e7, 1e7)),
    **dict.fromkeys(("EPSX", "EPSY", "EPSZ"), (-1, 1)),
    "latitude": (-90, 90),
    "longitude": (-180, 180),
}
#: These rest at 0 in a quiet patch.
_FLOORED = ("R_VALUE", "SHRGT45", "AREA_ACR")


@dataclass(frozen=True, eq=False)
class _Ratio:
    value: pl.Expr
    low: float = 0
    high: float = math.inf
    #: The factor by which it may differ from its recent past, in a sizeable patch.
    jump: float | None = None


_c = pl.col
_FLUX_CURRENT = _Ratio(_c("TOTUSJZ") / _c("USFLUX"), 2e-10, 2e-8, jump=2.2)
_FLUX_HELICITY = _Ratio(_c("TOTUSJH") / _c("USFLUX"), 8e-21, 5e-19, jump=2.2)
_CURRENT_HELICITY = _Ratio(_c("TOTUSJH") / _c("TOTUSJZ"), 6e-12, 2e-10, jump=2)
_TOTAL_VERTICAL = _Ratio(_c("MEANGBT") / _c("MEANGBZ"), 0.4, 2.5, jump=1.5)
_HORIZONTAL_TOTAL = _Ratio(_c("MEANGBH") / _c("MEANGBT"), 0.15, 1.8, jump=1.7)
_HORIZONTAL_VERTICAL = _Ratio(_c("MEANGBH") / _c("MEANGBZ"), 0.15, 1.8, jump=1.7)
_INCLINATION_GRADIENT = _Ratio(_c("MEANGBH") / _c("MEANGAM"), 0.3, 6, jump=1.6)
_SHEAR_INCLINATION = _Ratio(_c("MEANSHR") / _c("MEANGAM"), 0.25, 1.7, jump=1.5)
# A total over its mean is the patch's area, which goes with its flux.
_AREA_BY_ENERGY = _Ratio(_c("TOTPOT") / _c("MEANPOT") / _c("USFLUX"), 4e-4, 2e-2, jump=1.9)
# Net helicity passes through zero, where rounding swamps the ratio.
_TWISTED = (_c("ABSNJZH") > 0.05 * _c("TOTUSJH")) | (_c("MEANJZH").abs() > 0.002)
_AREA_BY_HELICITY = _Ratio(
    pl.when(_TWISTED).then(_c("ABSNJZH") / _c("MEANJZH").abs() / _c("USFLUX")), 2e-19, 2e-17, 1.9
)
_SHEARED = (_c("MEANSHR") > 25) & (_c("USFLUX") >= SIZEABLE_FLUX)
# JSOC itself writes an R_VALUE of 0 for some large patches that reach over the limb.
_COMPLEX = _c("TOTUSJH") * _c("MEANSHR") ** 2 > 7e5

#: A parameter is rejected if it breaks each of these ratios that its record can give. The second
#: round leans on the parameters that the first has passed.
_ROUNDS: tuple[list[tuple[str, tuple[_Ratio, ...]]], ...] = (
    [
        ("USFLUX", (_FLUX_CURRENT, _FLUX_HELICITY)),
        ("TOTUSJZ", (_FLUX_CURRENT, _CURRENT_HELICITY)),
        ("TOTUSJH", (_FLUX_HELICITY, _CURRENT_HELICITY)),
        ("MEANGBT", (_TOTAL_VERTICAL, _HORIZONTAL_TOTAL)),
        ("MEANGBZ", (_TOTAL_VERTICAL, _HORIZONTAL_VERTICAL)),
        ("MEANGBH", (_HORIZONTAL_VERTICAL, _INCLINATION_GRADIENT)),
        ("MEANGAM", (_SHEAR_INCLINATION, _INCLINATION_GRADIENT)),
    ],
    [
        ("MEANSHR", (_SHEAR_INCLINATION,)),
        ("TOTPOT", (_AREA_BY_ENERGY,)),
        ("MEANPOT", (_AREA_BY_ENERGY,)),
        ("ABSNJZH", (_AREA_BY_HELICITY,)),
        ("MEANJZH", (_AREA_BY_HELICITY,)),
        ("MEANALP", (_Ratio(pl.when(_TWISTED).then(_c("MEANALP") / _c("MEANJZH")), 0.1, 200),)),
        ("AREA_ACR", (_Ratio(_c("AREA_ACR") / _c("USFLUX"), 1e-21, 3e-18, jump=4),)),
        ("SAVNCPP", (_Ratio(_c("SAVNCPP") / _c("TOTUSJZ"), 1.5e-3, 6),)),
        ("MEANJZD", (_Ratio(_c("MEANJZD").abs() / _c("SAVNCPP") * _c("TOTUSJZ"), 1e-9, 100),)),
        ("SHRGT45", (_Ratio(pl.when(_SHEARED).then(_c("SHRGT45") / _c("MEANSHR")), 0.05),)),
        ("R_VALUE", (_Ratio(pl.when(_COMPLEX).then("R_VALUE"), 1),)),
        ("R_VALUE", (_Ratio(pl.when(_c("R_VALUE") > 0).then("R_VALUE"), 0.01),)),
        ("R_VALUE", (_Ratio(10 ** _c("R_VALUE"), jump=5000),)),
    ],
)


def screen(records: pl.DataFrame) -> pl.DataFrame:
    """The records of good quality that measured something, with null for each rejected value.

    ``records`` are sorted by HARP and time, have every SHARP parameter, and start ``LOOK_BACK``
    before the first that will be used. Two columns are added. ``usable`` is false for a record
    that repeats the one before it or has a flux of 0. ``rejected`` has a bit for each rejected
    parameter, which `rejected_names` reads. A user's own parameter loses only its fill values.
    """
    columns = tuple(records.columns)
    names = [name for name in ALL_PARAMETERS if name in columns]
    # A flux and a current of exactly 0 mean that no pixel was measured.
    measured = _c("USFLUX").ne_missing(0) | (_c("TOTUSJZ") > 0)
    query = records.lazy().filter(
        GOOD_QUALITY & measured & pl.any_horizontal(_c(names).is_finite())
    )
    for step in _steps(columns):
        query = query.with_columns(**step)
    # Optimising so many expressions takes longer than running them.
    return query.select(*columns, "usable", "rejected").collect(
        engine="in-memory", optimizations=pl.QueryOptFlags.none()
    )


@cache
def _steps(columns: tuple[str, ...]) -> list[dict[str, pl.Expr]]:
    """The columns that the screen adds or replaces, step by step. Working ones start with ``_``."""
    names = [name for name in ALL_PARAMETERS if name in columns]
    given = (ratio for rules in _ROUNDS for _, ratios in rules for ratio in ratios)
    label = {ratio: f"_ratio {number}" for number, ratio in enumerate(dict.fromkeys(given))}
    steps = [
        {f"_reaches {lag}": _reaches(lag) for lag in {*_JUMP_LAGS, *_STUCK_LAGS}},
        # What is judged on the values as they came, of which only the possible ones then stay.
        {"_frozen": pl.all_horizontal(_repeats(name, 1) for name in names)}
        | {"_has flux": _c("USFLUX").ne_missing(0)}
        | {f"_given {name}": _c(name).is_finite().fill_null(False) for name in names}
        | {f"_unchanged {name}": _unchanged(name) for name in names}
        | {name: pl.when(_possible(name)).then(name) for name in _LIMITS if name in columns},
        {f"{label[ratio]} sound": _where_sound(ratio) for ratio in label if ratio.jump},
    ]
    for rules in _ROUNDS:
        used = {label[ratio]: ratio for _, ratios in rules for ratio in ratios}
        kept: dict[str, pl.Expr] = {}
        for name, ratios in rules:
            each = [_c(f"{label[ratio]} broken") for ratio in ratios]
            wrong = pl.any_horizontal(each) & pl.all_horizontal(b.fill_null(True) for b in each)
            kept[name] = pl.when(~wrong.fill_null(False)).then(kept.get(name, _c(name)))
        steps += [
            {column: ratio.value for column, ratio in used.items()},
            {f"{column} broken": _breaks(ratio, column) for column, ratio in used.items()},
            kept,
        ]
    bits = (
        (_c(f"_given {name}") & _c(name).is_null()).cast(pl.UInt32) * parameter_bits([name])
        for name in names
    )
    return [
        *steps,
        {name: pl.when(~_stuck(name)).then(name) for name in names},
        {name: pl.when(~_is_fill(name)).then(name) for name in own_parameters(columns)}
        | {"usable": ~_c("_frozen") & _c("_has flux"), "rejected": pl.sum_horizontal(bits)},
    ]


def parameter_bits(names: Iterable[str]) -> int:
    return sum(1 << ALL_PARAMETERS.index(name) for name in names if name in ALL_PARAMETERS)


def rejected_names(bits: int) -> list[str]:
    return [name for index, name in enumerate(ALL_PARAMETERS) if bits >> index & 1]


def _possible(name: str) -> pl.Expr:
    return _c(name).is_between(*_LIMITS[name]) & ~_is_fill(name)


def _is_fill(name: str) -> pl.Expr:
    return _c(name).abs().is_in(pl.Series(_FILL_VALUES, dtype=pl.Float32).implode())


def _reaches(lag: int) -> pl.Expr:
    """Whether the record so many rows earlier is the same patch's, and recent."""
    recent = _c("time") - _c("time").shift(lag) <= LOOK_BACK
    return ((_c("harpnum") == _c("harpnum").shift(lag)) & recent).fill_null(False)


def _repeats(name: str, lag: int) -> pl.Expr:
    return _c(name).eq_missing(_c(name).shift(lag)) & _c(f"_reaches {lag}")


def _unchanged(name: str) -> pl.Expr:
    return pl.all_horizontal(_repeats(name, lag) for lag in _STUCK_LAGS)


def _stuck(name: str) -> pl.Expr:
    alone = _c(f"_unchanged {name}") & ~_c("_frozen")
    return alone & (_c(name) != 0) if name in _FLOORED else alone


def _where_sound(ratio: _Ratio) -> pl.Expr:
    """The ratio, in the records that later ones can be held against."""
    sound = ratio.value.is_between(ratio.low, ratio.high) & (_c("USFLUX") >= SIZEABLE_FLUX)
    return pl.when(sound).then(ratio.value)


def _breaks(ratio: _Ratio, column: str) -> pl.Expr:
    """Whether each record breaks the ratio, which is in ``column``; null where it gives none."""
    now, past = _c(column), _c(f"{column} sound")
    broken = ~now.is_between(ratio.low, ratio.high)
    if ratio.jump:
        jumps = (
            ~(now / past.shift(lag)).is_between(1 / ratio.jump, ratio.jump) & _c(f"_reaches {lag}")
            for lag in _JUMP_LAGS
        )
        broken |= pl.sum_horizontal(jumps) >= 2
    return broken
