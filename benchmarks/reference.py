"""The reference test: 2012, 2013 and 2014, each forecast by a default model of earlier years."""

import tempfile
import time
from datetime import timedelta

import numpy as np
import polars as pl
import torch

from benchmarks.archive import argument_parser, import_archive
from benchmarks.measuring import print_markdown
from flarepipe import load_dataset, scores
from flarepipe.dataset.build import build_dataset
from flarepipe.dataset.spec import DatasetSpec
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.frames import epoch_seconds
from flarepipe.inputs.history import region_history
from flarepipe.model.predictor import Predictor
from flarepipe.settings import Settings
from flarepipe.swpc.importing import read_swpc_files
from flarepipe.times import as_utc
from flarepipe.training.train import train
from flarepipe.verification import report
from flarepipe.verification.hindcast import backtest
from flarepipe.verification.sample import BASELINES, OURS, SWPC
from flarepipe.verification.swpc import add_swpc

SCALE = "as-reported"


def pooled_hindcasts(store, settings):
    parts = []
    for year in 2012, 2013, 2014:
        start, end = as_utc(f"{year}-01-01"), as_utc(f"{year + 1}-01-01")
        began = time.perf_counter()
        card = train(store, settings, until=start, promote=True).card
        print(f"Trained until {year}: {card.epochs} epochs, {time.perf_counter() - began:.0f} s")
        parts.append(backtest(store, card, start, end, every=timedelta(hours=1)))
    return pl.concat(parts), card


def skill_on_windows(store, card):
    """12-hour M+ skill on the dataset's own windows and labels, which have no two-hour gap."""
    later = (pl.col("obs_end") >= card.train_end) & pl.col("label_12h").is_not_null()
    data = load_dataset(home=store, where=later)
    catalogue = load_catalogue(store, SCALE)
    history = region_history(
        data.rows, catalogue, "definitive", epoch_seconds(data.rows["obs_end"])
    )
    with torch.no_grad():
        windows = torch.from_numpy(card.scaling.apply(data.values))
        forecast = Predictor.load(store, card).network(windows, torch.from_numpy(history))
    observed = data.rows["label_12h"].is_in(["M", "X"]).to_numpy().astype(float)
    whole = scores.Bootstrap(np.zeros(len(observed)))
    return scores.brier_skill(forecast[:, 0, 1].numpy(), observed, whole)[0]


def print_tables(tests):
    methods = [OURS, *BASELINES, SWPC]
    rows, margins, others, bins = [], [], [], []
    for title, entries in tests.items():
        by_method = {entry["method"]: entry for entry in entries}
        ours = by_method["flarepipe"]
        skill = [f"{by_method[m]['bss']['value']:.3f}" if m in by_method else "" for m in methods]
        counts = f"{ours['events']:,} of {ours['rows']:,}"
        rival = by_method.get("swpc") or by_method.get("logistic")
        ratio = f"{ours['bss']['value'] / rival['bss']['value']:.3f}" if rival else ""
        rows.append([title, counts, report.interval(ours["bss"]), *skill[1:], ratio])
        behind = (by_method.get(m, {}).get("bss_behind_flarepipe") for m in methods[1:])
        margins.append([title, *(report.interval(b, 3) if b else "" for b in behind)])
        others.append([title, *(report.interval(ours[name]) for name in report.METRICS[1:])])
        bins += [
            [
                title,
                f"{b['rows']:,}",
                f"{b['forecast']:.3f}",
                f"{b['observed']:.3f} [{b['low']:.3f}, {b['high']:.3f}]",
                "yes" if b["low"] <= b["forecast"] <= b["high"] else "no",
            ]
            for b in ours["reliability"]
        ]
    print_markdown(["Brier skill, M+", "Events", *methods, "Over SWPC or logistic"], rows)
    print_markdown(["Our lead over", *methods[1:]], margins)
    print_markdown(["flarepipe", *report.METRICS[1:]], others)
    print_markdown(["Reliability", "Rows", "Forecast", "Observed", "Within"], bins)


def main():
    arguments = argument_parser(__doc__).parse_args()
    settings = Settings(flux_scale=SCALE, _env_file=None)
    with tempfile.TemporaryDirectory() as scratch:
        store = import_archive(arguments.archive, arguments.home or scratch)
        build_dataset(store, DatasetSpec(flux_scale=SCALE))
        hourly, last_card = pooled_hindcasts(store, settings)
        print(f"2014 on the dataset's windows, 12 h: {skill_on_windows(store, last_card):.3f}\n")
        bulletins = read_swpc_files(list(arguments.archive.glob("swpc-forecasts/day1_*.csv")))
        hourly = add_swpc(store, hourly, bulletins)

    daily = hourly.filter(pl.col("issue_time").dt.hour() == 0)
    daily = report.score_forecasts(daily)
    hourly = report.score_forecasts(hourly.filter(scope="region"))

    def pick(entries, scope, hours):
        key = scope, hours, "M"
        return [e for e in entries if (e["scope"], e["horizon_hours"], e["class"]) == key]

    print_tables(
        {
            "Full disk, 24 h, issued 00:00": pick(daily, "full_disk_swpc", 24),
            "Region, 24 h, hourly": pick(hourly, "region", 24),
            "Region, 12 h, hourly": pick(hourly, "region", 12),
            "Region, 24 h, issued 00:00": pick(daily, "region", 24),
            "Region, 12 h, issued 00:00": pick(daily, "region", 12),
            "Fallback rows, 24 h, hourly": pick(hourly, "region_fallback", 24),
        }
    )


if __name__ == "__main__":
    main()
