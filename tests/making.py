"""Small records, catalogues and stores whose right answers can be worked out by hand."""

import csv
import shutil
from dataclasses import asdict, replace
from datetime import timedelta
from functools import cache
from pathlib import Path

import polars as pl

from flarepipe import times
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.catalogue import MONTHS, Catalogue
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions
from flarepipe.frames import UTC_TIME, conform
from flarepipe.parameters import DEFAULT_PARAMETERS
from flarepipe.replay import synthetic_sun
from flarepipe.settings import Settings
from flarepipe.sharp.records import SCHEMA, write_records
from flarepipe.store import Store

T0 = times.as_utc("2024-03-01")
#: When the model of `trained_store` stops, and when its Sun does.
TRAINED_UNTIL, SUN_ENDS = times.as_utc("2024-02-25"), times.as_utc("2024-03-21")
_TAI_LEAD = timedelta(seconds=37)


def hours(count):
    return T0 + timedelta(hours=count)


def patch(harpnum, first_hour, last_hour, *, numbers=(13600,), size=1.0, **columns):
    """A record in every slot from one hour to another, with values like a real region's."""
    from flarepipe.model.registry import bundled_card

    scaling = bundled_card().scaling
    typical = {name: 3 * unit for name, unit in zip(DEFAULT_PARAMETERS, scaling.unit, strict=True)}
    totals = "USFLUX", "TOTUSJZ", "TOTUSJH", "ABSNJZH", "SAVNCPP", "TOTPOT", "AREA_ACR"
    values = typical | {name: typical[name] * size for name in totals}
    values |= {"R_VALUE": min(3 * size**0.25, 5), "latitude": 10.0, "longitude": 0.0} | columns
    clock = pl.datetime_range(hours(first_hour), hours(last_hour), "12m", eager=True) - _TAI_LEAD
    numbers = pl.lit(None if numbers is None else list(numbers), SCHEMA["noaa_ars"])
    records = pl.DataFrame({"time": clock}).with_columns(
        harpnum=harpnum, noaa_ars=numbers, **values
    )
    # Values that never change would be screened as frozen.
    flicker = 1 + 1e-5 * (pl.col("time").dt.epoch("s") // 720 % 7)
    return conform(records.with_columns(pl.col(DEFAULT_PARAMETERS) * flicker), SCHEMA)


def catalogue(flares=(), covered=((-24 * 200, 24 * 200, 0.0),), untrusted=()):
    """From ``(hour, flux, number)`` flares and ``(hour, hour, floor)`` coverage."""
    schema = {"peak": UTC_TIME, "flux": pl.Float64, "noaa_ar": pl.Int32}
    listed = pl.DataFrame([(hours(h), *rest) for h, *rest in flares], schema, orient="row")
    unmatched = pl.lit(None, pl.Int32)
    return Catalogue(
        listed.sort("peak").with_columns(
            harpnum_definitive=unmatched, harpnum_nrt=unmatched, number_lost=False
        ),
        pl.DataFrame(
            [(hours(a), hours(b), floor) for a, b, floor in covered],
            {"start": UTC_TIME, "end": UTC_TIME, "floor_flux": pl.Float64},
            orient="row",
        ),
        pl.DataFrame([{"month": times.as_utc(m), "trusted": False} for m in untrusted], MONTHS),
    )


def add_flares(store, flares, *, covered=(-24 * 130, 24 * 30), name="list"):
    """Import ``(hour, class, number[, position])`` flares as a list that covers those hours."""
    path = Path(store.home).with_name(f"{name}.csv")
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["start", "peak", "goes_class", "noaa_ar", "position"])
        for hour, goes_class, number, *position in flares:
            clock = (f"{hours(hour - lead):%F %T}" for lead in (0.1, 0))
            writer.writerow([*clock, goes_class, number, "".join(position)])
    options = ListOptions(start=hours(covered[0]), end=hours(covered[1]), min_class="A")
    import_flares(store, [path], options)


def fill(store, sun, until=None):
    """Store a Sun's definitive records and flares, as far as they were observed by a time."""
    until = until or sun.end
    write_records(store, "definitive", sun.records.filter(pl.col("time") <= until))
    path = Path(store.home).with_suffix(".parquet")
    sun.flares.filter(pl.col("peak") <= until).write_parquet(path)
    import_flares(store, [path], ListOptions(start=sun.start, end=until))
    return store


@cache
def long_sun():
    return synthetic_sun(seed=1, days=80)


def quick_train(store, **options):
    """The model in service, with one network and few epochs."""
    from flarepipe.training.train import train

    return train(store, Settings(_env_file=None), options=quick_options(), **options)


def quick_options():
    from flarepipe.model.families.gcn_lstm import SERVICE

    network, loop = replace(SERVICE.network, members=1), replace(SERVICE.loop, epochs=3)
    return asdict(replace(SERVICE, network=network, loop=loop, calibrated=False))


@cache
def _trained_home(base):
    store = fill(Store(str(base / "trained"), synthetic=True), long_sun())
    build_dataset(store, DatasetSpec())
    quick_train(store, until=TRAINED_UNTIL, promote=True)
    return store.home


def trained_store(tmp_path):
    """The test's own copy of a store with a dataset and a model in service, trained once."""
    return Store(shutil.copytree(_trained_home(tmp_path.parent), tmp_path / "store"))


def add_bulletins(store, first_day, last_day, *, flux=150.0, p_m=0.3):
    """A bulletin at 22:00 on each of these days, counted from ``T0``, with a flux that wavers."""
    from flarepipe.swpc.bulletins import write_bulletins

    rows = [
        {"issued": hours(24 * day + 22), "radio_flux": flux + day % 3}
        | {f"p_{c}_day{n}": p for c, p in (("m", p_m), ("x", p_m / 6)) for n in (1, 2, 3)}
        for day in range(first_day, last_day + 1)
    ]
    write_bulletins(store, pl.DataFrame(rows), replace=True)
