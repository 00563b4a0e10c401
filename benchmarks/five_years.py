"""What an update, status, verify and publish cost with five years of hourly issues in the store.

    python -m benchmarks.five_years

The last weeks are real: fetched from the replay, with a forecast file for each hour. Older months
are copies of one of those months, moved in time, and their forecasts are empty files, which would
fail any command that opened one. Requests are counted as S3 would serve them, from a local folder.
"""

import argparse
import contextlib
import io
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import date, timedelta
from pathlib import Path
from unittest.mock import patch

import polars as pl

from benchmarks.measuring import print_markdown, verdict
from flarepipe import times
from flarepipe.clock import guard_clock
from flarepipe.flares import days
from flarepipe.flares.fetch import fetch_flares
from flarepipe.flares.refresh import refresh_catalogue
from flarepipe.forecast.archive import issued_files, keep_forecast, read_explanation
from flarepipe.forecast.issue import issue_forecast
from flarepipe.forecast.schema import AUTOMATIC, flag_automatic, is_daily
from flarepipe.frames import conform
from flarepipe.health import check_health
from flarepipe.model import registry
from flarepipe.replay import Replay, synthetic_sun
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.sharp.records import write_records
from flarepipe.site import archive, publish
from flarepipe.store import Store, layout
from flarepipe.store.backend import LocalBackend
from flarepipe.swpc.fetch import fetch_bulletins
from flarepipe.swpc.regions import fetch_swpc_regions
from flarepipe.verification import results, verify
from flarepipe.verification.record import print_records, track_records

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
#: February has no day that another month lacks, so it is the one that is copied.
MODEL_MONTH = "2026-02"
START, NOW = times.month_bounds(MODEL_MONTH)[0], times.as_utc("2026-03-10T12:00")
LIMIT = 1.2
_PAGE = 1000


class CountingBackend(LocalBackend):
    """A folder that is used as S3 would be, and counts the requests that S3 would get."""

    lists_ranges = True

    def __init__(self, home):
        super().__init__(home)
        self.requests, self._files, self.fs = Counter(), self.fs, self

    def _listed(self, entries):
        self.requests["list"] += 1 + len(entries) // _PAGE
        return entries

    def names(self, key, after, before):
        return self._listed(super().names(key, after, before))

    def ls(self, path, **options):
        return self._listed(self._files.ls(path, **options))

    def find(self, path, **options):
        return self._listed(self._files.find(path, **options))

    def cat_file(self, path):
        self.requests["get"] += 1
        return self._files.cat_file(path)

    def cat_ranges(self, paths, *ranges):
        self.requests["get"] += len(paths)
        return self._files.cat_ranges(paths, *ranges)

    def rm_file(self, path):
        self.requests["delete"] += 1
        self._files.rm_file(path)

    def write(self, key, data):
        self.requests["put"] += 1
        super().write(key, data)

    def lock(self, key):
        self.requests["lock"] += 3
        return super().lock(key)


def count_requests(command, home, settings):
    backend = CountingBackend(home)
    with patch.object(layout, "_open_backend", lambda home: backend):
        command(Store(home), settings)
    return backend.requests.total()


def fetch(store, settings, *, archives):
    now = times.now()
    fetch_recent(store, settings, now - DAY, now)
    fetch_swpc_regions(store, settings)
    fetch_bulletins(store, settings, START, now)
    fetch_flares(store, settings, START, now, archives=archives)


def update(store, settings):
    guard_clock(store, settings)
    fetch(store, settings, archives=False)
    issue_forecast(store, settings, automatic=True)


def verify_and_print(store, settings):
    verify(store, settings)
    with contextlib.redirect_stdout(io.StringIO()):
        print_records(track_records(store))


COMMANDS = {
    "update": update,
    "verify": verify_and_print,
    "publish": publish,
    "status": check_health,
}


def moved(rows, by):
    return rows.with_columns(pl.selectors.datetime() + by, pl.selectors.date() + by)


def fill_weeks(store, replay, *, every=HOUR, step=6 * DAY):
    """The data from ``START`` to ``NOW``, and one real forecast repeated over that time."""
    settings = replay.settings()
    write_records(store, "nrt", replay.sun.nrt.filter(pl.col("time").is_between(START, NOW - DAY)))
    for back in reversed(range((NOW - START) // step + 1)):
        replay.now = NOW - back * step
        fetch(store, settings, archives=True)
    # A store's first run fetches four months of flares.
    flares = Path(days.folder(store).location(f"{MODEL_MONTH}.json"))
    for month, by in _earlier_months(4).items():
        _copy_moved(flares, flares.with_stem(month), by)
    refresh_catalogue(store)
    guard_clock(store, settings)
    forecast = issue_forecast(store, settings, automatic=True)
    explanation = read_explanation(store, forecast)
    plain = forecast.with_columns(pl.col("flags").list.filter(pl.element() != AUTOMATIC))
    for back in range(1, (NOW - START) // every + 1):
        keep_forecast(store, flag_automatic(moved(plain, -back * every)), explanation)
    verify(store, settings)
    _fill_site(store)


def add_years(store, settings, months, *, every=HOUR):
    """Copy ``MODEL_MONTH`` into this many earlier months, each with a retrained model."""
    home, card = Path(store.home), registry.bundled_card()
    originals = [
        path for path in home.rglob(f"{MODEL_MONTH}.*") if "verification" not in path.parts[-3:]
    ]
    verified = results.MonthFiles(store, MODEL_MONTH).rows
    for month, by in (earlier := _earlier_months(months)).items():
        starts, end = times.month_bounds(month)
        for path in originals:
            _copy_moved(path, path.with_stem(month), by)
        for stamp in (times.file_stamp(starts + n * every) for n in range((end - starts) // every)):
            (home / f"forecasts/{stamp}_live.parquet").touch()
            (home / f"explanations/{stamp}_live.json.gz").touch()
        model_id = f"{starts:%Y%m%d}-00000000"
        shutil.copytree(home / "models" / card.id, home / "models" / model_id)
        store.model(model_id).write_json(
            "card.json", card.model_dump(mode="json") | {"id": model_id}
        )
    refresh_catalogue(store)

    def copied(run, month, stored, entry, real=results._Run.update):
        if month not in earlier:
            return real(run, month, stored, entry)
        rows = pl.concat(moved(verified, earlier[month] + n * DAY) for n in (0, 28))
        rows = rows.filter(pl.col("issue_time") < times.month_bounds(month)[1])
        return rows, stored.clear(), results._Month()

    with patch.object(results._Run, "update", copied):
        verify(store, settings)
    _fill_site(store)


def _fill_site(store):
    """An empty page for each daily forecast, as if all had been published."""
    issued = sorted(filter(is_daily, issued_files(store).values()))
    for day in issued:
        store.site.write_bytes(archive.page_name(day), b"</html>")
    table = pl.DataFrame({"issue_time": issued, "status": "ok", "mode": "live"})
    months = set(map(times.month_name, issued))
    archive.Archive(store)._save(conform(table, archive._SCHEMA), months)


def _earlier_months(count):
    """The months before ``MODEL_MONTH``, each with how far from it it starts."""
    months = times.months_between(START - 31 * count * DAY, START)[-count:]
    return {month: times.month_bounds(month)[0] - START for month in months}


def _copy_moved(source, target, by):
    if source.suffix == ".parquet":
        moved(pl.read_parquet(source), by).write_parquet(target)
    else:
        dates = re.compile(r"\d{4}-\d\d-\d\d")
        target.write_text(
            dates.sub(lambda m: str(date.fromisoformat(m[0]) + by), source.read_text())
        )


@contextlib.contextmanager
def replayed_clock():
    sun = synthetic_sun(start=START - 2 * DAY, days=(NOW - START).days + 5)
    with Replay(sun) as replay, patch.object(times, "now", lambda: replay.now):
        replay.now = NOW
        yield replay


def measure(homes, replay, hours):
    """By command and store: the median seconds of CPU, and then the requests of one more hour."""
    settings, seconds, requests = replay.settings(), {}, {}
    for hour in range(hours + 2):
        replay.now += HOUR
        for name, command in COMMANDS.items():
            for home in homes:
                if hour > hours:
                    requests[name, home] = count_requests(command, home, settings)
                    continue
                began = time.process_time()
                command(Store(home), settings)
                seconds.setdefault((name, home), []).append(time.process_time() - began)
    return {key: statistics.median(found[-hours:]) for key, found in seconds.items()}, requests


def start_up_seconds(module):
    """The CPU time of a process that only loads a command's code."""
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-c", f"import flarepipe.cli, flarepipe.{module}"], check=True)
    return sum(os.times()[2:4]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--hours", type=int, default=5, help="How many hours to time.")
    hours = parser.parse_args().hours
    with tempfile.TemporaryDirectory() as folder, replayed_clock() as replay:
        short, long = f"{folder}/month", f"{folder}/years"
        fill_weeks(Store(short), replay)
        add_years(Store(shutil.copytree(short, long)), replay.settings(), 61)
        seconds, requests = measure([short, long], replay, hours)
        issues = [f"{len(Store(home).forecasts.names()):,} issues" for home in (short, long)]
    rows, modules = [], ["flows.live", "verification", "site", "health"]
    for name, module in zip(COMMANDS, modules, strict=True):
        start_up, work = start_up_seconds(module), [seconds[name, h] for h in (short, long)]
        ratio = (start_up + work[1]) / (start_up + work[0])
        rows.append(
            [
                name,
                f"{start_up:.2f}",
                f"{work[0]:.2f} → {work[1]:.2f} ({work[1] / work[0]:.2f})",
                f"{ratio:.2f}, {verdict(ratio <= LIMIT)}",
                f"{requests[name, short]} → {requests[name, long]}",
            ]
        )
    print(f"From {issues[0]} to {issues[1]}. Times are seconds of CPU.\n")
    print_markdown(["Command", "Start-up", "Work (ratio)", "Ratio in all", "Requests"], rows)


if __name__ == "__main__":
    main()
