"""The reference test: each year is forecast by a default `train` on the years before it."""

import tempfile
from datetime import timedelta
from pathlib import Path

import polars as pl

from benchmarks.archive import argument_parser, import_archive
from benchmarks.measuring import print_markdown
from flarepipe import scores
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.importing import import_flares
from flarepipe.settings import Settings
from flarepipe.store import Store
from flarepipe.swpc.importing import import_swpc
from flarepipe.times import as_utc
from flarepipe.training.train import train
from flarepipe.verification.hindcast import backtest
from flarepipe.verification.sample import OURS, SWPC, WITHOUT_SWPC, Sample
from flarepipe.verification.swpc import add_swpc

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
DAILY = pl.col("issue_time").dt.hour() == 0
DISK = pl.col("scope") == "full_disk"
HAS_WINDOW = pl.col("logistic_p_c").is_not_null()


def add_long_record(store, archive):
    import_flares(
        store, sorted([*archive.glob("flares/*.csv"), *archive.glob("long-record/*.csv")])
    )
    import_swpc(store, sorted(archive.glob("long-record/bulletins/*")))
    return store


def hindcasts(store, scale, years, every):
    settings, parts = Settings(flux_scale=scale, _env_file=None), []
    for year in years:
        start, end = as_utc(f"{year}-01-01"), as_utc(f"{year + 1}-01-01")
        card = train(store, settings, until=start, promote=True).card
        assert card.train_end <= start
        parts.append(backtest(store, card, start, end, every=every))
    return add_swpc(store, pl.concat(parts))


def row(title, rows, letter, rival, beside):
    """Our skill, the rival's, our paired lead and our ratio, and the skill of one more method."""
    sample = Sample(rows, letter, required=[rival] * (rival == SWPC))
    ours, theirs = sample.skill(OURS), sample.skill(rival)
    return [
        title,
        f"{sample.events:,} of {sample.rows.height:,}",
        scores.estimate(ours).text(),
        f"{theirs[0]:.3f}",
        scores.estimate(ours - theirs).text(),
        f"{ours[0] / theirs[0]:.2f}" if theirs[0] > 0 else "",
        f"{sample.skill(beside)[0]:.3f}",
    ]


def against_swpc(title, rows, letter="m"):
    days = (rows.filter(DISK, DAILY, horizon_hours=24 * day) for day in (1, 2, 3))
    return [
        row(f"{title}, day {day}", part, letter, SWPC, WITHOUT_SWPC)
        for day, part in enumerate(days, 1)
    ]


def calibration(title, rows, letter):
    sample = Sample(rows, letter)
    mean, rate = sample.forecast(OURS).mean(), sample.observed.mean()
    bins = sample.reliability(OURS)
    within = sum(b["low"] <= b["forecast"] <= b["high"] for b in bins)
    return [title, f"{mean:.3f}", f"{rate:.3f}", f"{mean / rate:.2f}", f"{within} of {len(bins)}"]


def print_tables(modern, magnetic, long):
    year = pl.col("issue_time").dt.year()
    print_markdown(
        [
            "Full disk, 00:00",
            "Events",
            "flarepipe",
            "SWPC",
            "Lead",
            "Ratio",
            "Without its forecast",
        ],
        [
            *against_swpc("M+, 2021–2022, no magnetic data", modern),
            *against_swpc("M+, 2012–2014, with SHARP", magnetic),
            *against_swpc("M+, 2001–2014, no magnetic data", long.filter(year < 2020)),
            *against_swpc("X, 2001–2014, no magnetic data", long.filter(year < 2020), "x"),
        ],
    )
    hourly = [
        ("Full disk, 2021–2022", modern.filter(DISK), "logistic_history", WITHOUT_SWPC),
        ("Regions, 2012–2014", magnetic.filter(~DISK, HAS_WINDOW), "logistic", "logistic_history"),
    ]
    for title, rows, rival, beside in hourly:
        print_markdown(
            ["M+, hourly", "Events", "flarepipe", rival, "Lead", "Ratio", beside],
            [
                row(f"{title}, {hours} h", rows.filter(horizon_hours=hours), "m", rival, beside)
                for hours in (6, 12, 24)
            ],
        )
    modern, magnetic, long = (rows.filter(horizon_hours=24) for rows in (modern, magnetic, long))
    fallbacks = magnetic.filter(~DISK, ~HAS_WINDOW)
    print_markdown(
        [
            "24 hours",
            "Mean forecast",
            "Observed",
            "Ratio",
            "Reliability bins within their interval",
        ],
        [
            calibration(
                "C+, 2008, 2009, 2020", long.filter(DISK, year.is_in([2008, 2009, 2020])), "c"
            ),
            calibration("M+, 2001–2002", long.filter(DISK, year <= 2002), "m"),
            calibration("M+, 2021–2022", modern.filter(DISK, DAILY), "m"),
            calibration("M+, 2012–2014", magnetic.filter(DISK, DAILY), "m"),
            calibration("M+, regions", magnetic.filter(~DISK, HAS_WINDOW), "m"),
            calibration("C+, fallback rows", fallbacks, "c"),
            calibration("M+, fallback rows", fallbacks, "m"),
        ],
    )
    print(f"Fallback rows, M+, 24 h: {scores.estimate(Sample(fallbacks, 'm').skill(OURS)).text()}")


def main():
    arguments = argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(arguments.home or scratch)
        plain = add_long_record(Store(str(home / "no-sharp")), arguments.archive)
        full = add_long_record(import_archive(arguments.archive, home / "all"), arguments.archive)
        build_dataset(full, DatasetSpec(flux_scale="as-reported"))
        tests = {
            "modern": hindcasts(plain, "modern", [2021, 2022], HOUR),
            "magnetic": hindcasts(full, "as-reported", [2012, 2013, 2014], HOUR),
            "long": hindcasts(plain, "as-reported", [*range(2001, 2015), 2020], DAY),
        }
        for name, rows in tests.items():
            rows.write_parquet(home / f"{name}.parquet")
    print_tables(**tests)


if __name__ == "__main__":
    main()
