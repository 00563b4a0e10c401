import gzip
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from flarepipe import times
from flarepipe.dataset.labels import outcome
from flarepipe.flares import days, refresh, xrays
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.fetch import fetch_flares
from flarepipe.flares.importing import import_flares
from flarepipe.flares.silence import GapCause
from flarepipe.health import data
from flarepipe.health.report import Health
from flarepipe.inputs.history import sun_history
from flarepipe.replay.sun import FLARE_SCHEMA
from flarepipe.times import as_utc

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
NOW = as_utc("2024-02-03 12:00")
FIRST = as_utc("2024-01-24")


def flares_at(peaks, goes_class="C3.0"):
    reach = timedelta(minutes=10)
    rows = [(t - reach, t, t + reach, goes_class, 13600, None, None, "G16") for t in peaks]
    return pl.DataFrame(rows, FLARE_SCHEMA, orient="row")


@pytest.fixture
def busy(sun):
    """A C3.0 every two hours, and an X1.6 thirty hours ago."""
    small = flares_at(NOW - (2 * n + 1) * HOUR for n in range(130))
    return replace(
        sun, flares=pl.concat([small, flares_at([NOW - 30 * HOUR], "X1.6")]).sort("peak")
    )


@pytest.fixture
def fetch(store, replay, set_clock, monkeypatch):
    """Fetches a Sun, with some of SWPC's products replaced, and returns the catalogue."""
    answer = replay.answer

    def run(sun, now=NOW, first=FIRST, **products):
        def serve(path, query):
            named = [body for name, body in products.items() if name in path]
            return named[0] if named else answer(path, query)

        set_clock(now)
        replay.sun, replay.down = sun, {"hek"}
        monkeypatch.setattr(replay, "answer", serve)
        run.result = fetch_flares(store, replay.settings(request_attempts=1), first, now)
        return load_catalogue(store, "modern")

    return run


def health(store, replay):
    report = Health(store=store.home, synthetic=True, checked_at=times.now())
    for check in data._flare_files, data._labels:
        check(report, store, replay.settings())
    return report


def at(*instants):
    return np.array([int(instant.timestamp()) for instant in instants])


def had_x_flare(catalogue):
    return outcome(None, catalogue, "nrt", at(NOW - 40 * HOUR), [24]).exceeded[0, 0, 2]


@pytest.mark.parametrize("products", [{}, {"xrays": None}, {"xrays": "[]"}, {"7-day": None}])
def test_sound_lists_cover_everything_with_a_witness_or_without(
    store, replay, busy, fetch, products
):
    catalogue = fetch(busy, **products)
    assert catalogue.coverage.rows() == [(FIRST, NOW, 0.0)] and had_x_flare(catalogue) == 1
    assert list(fetch.result.failures) == ["HEK"]
    assert health(store, replay).healthy and not health(store, replay).warnings


@pytest.mark.parametrize("ended", [0 * HOUR, 10 * HOUR])
@pytest.mark.parametrize(
    ("fault", "products", "cause"),
    [
        ("with_silent_lists", {}, GapCause.UNLISTED),
        ("with_goes_outage", {}, GapCause.OUTAGE),
        ("with_silent_lists", {"xrays": None}, GapCause.IMPLAUSIBLE),
    ],
)
def test_silence_on_a_busy_sun_is_not_covered(
    store, replay, busy, fetch, fault, products, cause, ended
):
    catalogue = fetch(getattr(busy, fault)(NOW - 2 * DAY, NOW - ended), **products)
    assert cause in set(catalogue.gaps["cause"]) and np.isnan(had_x_flare(catalogue))
    features, full = sun_history(catalogue, at(NOW - 2 * HOUR))
    # Twelve hours' worth of flares, at one in two hours.
    assert np.exp(features["flares_count_12h"][0]) == pytest.approx(6, rel=0.15) and not full[0]
    report = health(store, replay)
    assert cause in " ".join(report.warnings if ended else report.problems)


def test_one_large_flare_that_no_list_has_is_found(busy, fetch):
    peak = NOW - 30 * HOUR
    catalogue = fetch(busy.with_silent_lists(peak, peak + HOUR / 2))
    assert catalogue.gaps.drop("cause").rows() == [
        (peak - HOUR, peak + HOUR, peak + HOUR, pytest.approx(1.6e-4))
    ]


def test_history_takes_a_silence_for_quiet_until_it_could_be_told(busy, fetch):
    silent, cutoff = busy.with_silent_lists(NOW - 2 * DAY, NOW), NOW - 38 * HOUR
    then = sun_history(fetch(silent, cutoff, xrays=None), at(cutoff))
    later = sun_history(fetch(silent, xrays=None), at(cutoff))
    np.testing.assert_allclose(later[0], then[0], rtol=1e-6)


def test_a_sun_that_really_falls_quiet_stays_covered(store, replay, busy, fetch):
    catalogue = fetch(replace(busy, flares=busy.flares.filter(pl.col("peak") < NOW - 5 * DAY)))
    assert catalogue.coverage["start"].min() == FIRST and catalogue.gaps.is_empty()
    assert had_x_flare(catalogue) == 0 and health(store, replay).healthy


def test_a_short_dropout_is_no_gap(busy, fetch):
    assert fetch(busy.with_goes_outage(NOW - 5.5 * HOUR, NOW - 4 * HOUR)).gaps.is_empty()


def test_a_dead_witness_costs_nothing_while_the_lists_go_on(busy, fetch):
    assert fetch(replace(busy, outages=((NOW - 3 * DAY, NOW),))).gaps.is_empty()


def test_runs_days_apart_leave_no_minute_out(store, busy, fetch):
    fetch(busy, NOW - 3 * DAY)
    fetch(busy)
    flux = xrays.table(store).read(NOW - 9 * DAY, NOW - HOUR)["flux"]
    assert flux.count() == (9 * 24 - 1) * 60 and flux.max() == pytest.approx(1.6e-4)


def test_a_feed_that_loses_its_flares_erases_none(busy, fetch):
    before = fetch(busy)
    radio = [{"begin_datetime": f"{NOW - n * HOUR:%FT%T}", "type": "RSP"} for n in range(300)]
    silent = busy.with_silent_lists(NOW - 2 * DAY, NOW)
    after = fetch(silent, NOW + HOUR / 2, edited_events=json.dumps(radio))
    assert after.flares.equals(before.flares)


def test_months_of_silence_are_a_gap_in_any_period_that_is_loaded(store, load_list):
    peaks = (as_utc("2022-01-01") + 3 * n * HOUR for n in range(160))
    load_list(*(f"{peak:%F %R},,,C2.0,0" for peak in peaks), "2022-01-02 01:00,,,B1.0,0")
    empty = times.each_day(as_utc("2022-01-21"), as_utc("2022-07-01"))
    days.write_days(store, [days.SourceDay("swpc-report", d, (), (d, d + DAY)) for d in empty])
    refresh.refresh_catalogue(store)
    catalogue = load_catalogue(store, "modern", as_utc("2022-06-01"), as_utc("2022-06-05"))
    assert catalogue.coverage.is_empty() and set(catalogue.gaps["cause"]) == {GapCause.IMPLAUSIBLE}


@pytest.mark.parametrize(
    ("name", "now", "peaks"),
    [("2026-08-04_dropouts", "2026-08-04 23:50", 0), ("2026-07-30_M-flare", "2026-07-30 17:10", 2)],
)
def test_recorded_flux(archive, store, sun, fetch, name, now, peaks):
    body = gzip.decompress((archive / f"replies/swpc/xrays-1-day_{name}.json.gz").read_bytes())
    fetch(sun, as_utc(now), as_utc(now) - DAY, xrays=body)
    shown = xrays.summarise_month(store, now[:7])
    assert (len(shown.measured), len(shown.peaks), shown.outages) == (1, peaks, [])


def test_the_recorded_feed_gives_swpcs_own_list(archive, sun, fetch):
    body = gzip.decompress((archive / "replies/swpc/edited_events_2026-07-01.json.gz").read_bytes())
    now = as_utc("2026-07-01 10:00")
    flares = fetch(sun, now, now - 31 * DAY, edited_events=body, txt=None).flares
    chosen = [r for r in json.loads(body) if r["type"] == "XRA" and r["status_code"] > 2]
    expected = sorted((as_utc(row["max_datetime"]), row["particulars1"]) for row in chosen)
    assert sorted(flares["peak", "goes_class"].rows()) == expected and len(expected) == 276
    placed = {as_utc(row["max_datetime"]) for row in chosen if row["location"]}
    assert flares.filter(pl.col("peak").is_in(placed))["longitude"].count() == len(placed) == 10


@pytest.mark.parametrize(
    ("how", "index"), [("deleted", -1), ("lost", -1), ("gone later", -1), ("never there", -3)]
)
def test_a_withdrawn_flare_does_not_live_on_through_hek(
    store, replay, busy, set_clock, monkeypatch, how, index
):
    def fetch_now():
        fetch_flares(store, replay.settings(), NOW - DAY, NOW)
        return load_catalogue(store, "modern").flares["peak"].to_list()

    def serve(path, query, answer=replay.answer):
        if "edited_events" not in path:
            return answer(path, query)
        rows = json.loads(answer(path, query))
        row = rows.pop(index)
        status = {"deleted": 1, "lost": 2}.get(how)
        return json.dumps(rows + [row | {"status_code": status}] * bool(status))

    replay.sun, replay.editing_delay = busy, timedelta(0)
    if how == "gone later":
        set_clock(NOW - HOUR / 2)
        fetch_now()
    set_clock(NOW)
    monkeypatch.setattr(replay, "answer", serve)
    expected = busy.flares.filter(pl.col("start") >= times.floor_day(NOW - DAY))["peak"].to_list()
    del expected[index]
    assert fetch_now() == expected


def test_a_deleted_source_month_loses_no_flare(store, busy, fetch, tmp_path):
    before = fetch(busy)
    (tmp_path / "store/state/flares/sources/2024-01.json").unlink()
    for first in as_utc("2024-01-31"), FIRST:
        after = fetch(busy, first=first)
        assert after.flares.equals(before.flares) and after.coverage.equals(before.coverage)


@pytest.mark.parametrize("damage", ['{"2024-01": {"cov', "", "[]"])
def test_a_damaged_ledger_is_rebuilt_by_whoever_reads_it(store, busy, fetch, tmp_path, damage):
    before = fetch(busy)
    for read in lambda: load_catalogue(store, "modern"), lambda: fetch(busy):
        (tmp_path / "store/state/flares/merged.json").write_text(damage)
        after = read()
        assert after.flares.equals(before.flares) and after.coverage.equals(before.coverage)


def test_strays_are_passed_over_and_damage_is_named(store, replay, busy, fetch, tmp_path):
    before = fetch(busy)
    for name in "state/flares/sources/2024-01 copy.json", "flares/x.bak.parquet", "xrays/a.parquet":
        (tmp_path / "store" / name).write_text("x")
    (tmp_path / "store/xrays/2024-01.parquet").write_text("x")
    assert fetch(busy).flares.equals(before.flares) and health(store, replay).healthy
    assert "xrays/2024-01.parquet is damaged" in health(store, replay).warnings[0]
    (tmp_path / "store/state/flares/sources/2024-01.json").write_text('[{"sou')
    assert "sources/2024-01.json is damaged" in health(store, replay).problems[0]


def test_a_month_that_was_emptied_on_purpose_stays_empty(store, busy, fetch):
    fetch(busy, xrays=None)
    days.write_month(store, "2024-02", [])
    refresh.refresh_catalogue(store)
    catalogue, february = load_catalogue(store, "modern"), as_utc("2024-02-01")
    assert catalogue.flares["start"].max() < catalogue.coverage["end"].max() == february


@pytest.mark.parametrize(
    ("file", "most_lost"),
    [
        ("flares/swpc_2010-2014.csv", 0.007),
        ("long-record/flares_1996-2009.csv", 0.001),
        ("long-record/flares_2020-2022.csv", 0.001),
    ],
)
@pytest.mark.slow
def test_real_lulls_keep_their_coverage_without_x_ray_flux(archive, store, file, most_lost):
    import_flares(store, [archive / file])
    catalogue = load_catalogue(store, "modern")
    lost, kept = ((f["end"] - f["start"]).sum() for f in (catalogue.gaps, catalogue.coverage))
    assert lost / kept < most_lost
