"""NOAA region numbers, of which most sources give only the last four digits."""

import polars as pl

_CYCLE = 10_000
# NOAA began with 1 in 1972 and reached 10000 in June 2002. Since then it has numbered about 200
# regions a year. The estimate need only be right to within 5,000.
_YEAR_OF_10000 = 2002.5
_PER_YEAR_BEFORE, _PER_YEAR_SINCE = 330, 200


def is_short(number: pl.Expr) -> pl.Expr:
    """True for a number that may have lost its first digit."""
    return number < _CYCLE


def full_number(number: pl.Expr, time: pl.Expr) -> pl.Expr:
    """Of the numbers that end in these four digits, the nearest to those in use at the time.

    4711 stays 4711 in 1986, and is 14711 in 2027. A number of five digits is whole already.
    """
    years = time.dt.year() - _YEAR_OF_10000
    in_use = _CYCLE + years * pl.when(years < 0).then(_PER_YEAR_BEFORE).otherwise(_PER_YEAR_SINCE)
    cycles = ((in_use - number) / _CYCLE).round().clip(lower_bound=0).cast(pl.Int32)
    return pl.when(is_short(number)).then(number + cycles * _CYCLE).otherwise(number)


def last_digits(number: pl.Expr) -> pl.Expr:
    """What every source agrees on, and no two regions of one decade share."""
    return number % _CYCLE
