import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe import times
from flarepipe.errors import DamagedFileError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.archive import keep_forecast
from flarepipe.forecast.explanation import Explanation
from flarepipe.forecast.schema import flag_automatic
from flarepipe.model.registry import bundled_card
from flarepipe.periods import DAY_AHEAD
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.store import Folder
from flarepipe.swpc.bulletins import read_bulletins
from flarepipe.swpc.fetch import fetch_bulletins
from flarepipe.verification import outcomes, read_verified, verify
from flarepipe.verification.sums import read_sums
from tests.issuing import fetch_and_issue

ISSUE = times.as_utc("2024-01-31T12:00")  # its longer period ends in the next month
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def forecast(store, replay, set_clock):
    set_clock(ISSUE)
    return fetch_and_issue(store, replay)


@pytest.fixture
def catch_up(store, replay, set_clock):
    """Moves the clock, fetches the flares and verifies."""

    def run(time):
        set_clock(time)
        fetch_flares(store, replay.settings(request_attempts=1), ISSUE - 2 * DAY, time)
        return verify(store, replay.settings())

    return run


def flare(sun, peak, goes_class, noaa_ar):
    span = {"start": peak - HOUR / 6, "peak": peak, "end": peak + HOUR / 6}
    return sun.flares.head(1).with_columns(
        **span, goes_class=pl.lit(goes_class), noaa_ar=pl.lit(noaa_ar, pl.Int32)
    )


def shifted(forecast, by):
    return forecast.with_columns(pl.col("issue_time", "valid_start", "valid_end") + by)


def three_days(forecast):
    """The full disk's rows for day 1, day 2 and day 3."""
    first = forecast.filter(scope="full_disk", horizon_hours=24)
    return pl.concat(
        first.with_columns(
            pl.col("valid_start", "valid_end") + n * DAY, pl.col("horizon_hours") * (n + 1)
        )
        for n in range(3)
    )


@pytest.fixture
def files_read(monkeypatch):
    read, original = [], Folder.read_table

    def noting(folder, name, columns=None):
        read.append(f"{folder.key}/{name}")
        return original(folder, name, columns)

    monkeypatch.setattr(Folder, "read_table", noting)
    return read


def test_a_period_is_scored_once_it_is_over_and_covered(store, replay, sun, forecast, catch_up):
    hours = forecast["horizon_hours"]
    assert catch_up(ISSUE + 5 * HOUR) == 0
    assert catch_up(ISSUE + 13 * HOUR) == (hours <= 12).sum()
    replay.down = {"hek", "ncei", "swpc"}
    assert catch_up(ISSUE + 25 * HOUR) == 0
    assert read_verified(store).filter(horizon_hours=24)["observed_c"].to_list()[:2] == [None] * 2
    replay.down = set()
    assert catch_up(ISSUE + 26 * HOUR) == (hours == 24).sum()

    verified = read_verified(store)
    assert_frame_equal(verified.select(forecast.columns), forecast.filter(hours <= 24))
    for row in verified.filter(scope="full_disk").to_dicts():
        for column, end in ("observed", row["valid_end"]), ("persistence_p", ISSUE - 2 * HOUR):
            period = pl.col("peak").is_between(end - row["horizon_hours"] * HOUR, end)
            letters = set(sun.flares.filter(period)["goes_class"].str.head(1))
            expected = [bool(letters & set(stronger)) for stronger in ("CMX", "MX", "X")]
            assert [row[f"{column}_{letter}"] for letter in "cmx"] == expected
    day_ahead = bundled_card().periods["full_disk"].index(DAY_AHEAD)
    rates = bundled_card().thresholds["full_disk"].base_rate
    assert row["climatology_p_m"] == rates[day_ahead][1]


def test_a_revised_flare_is_rescored_and_the_forecast_is_untouched(
    store, replay, sun, forecast, catch_up
):
    issued = store.forecasts.files()
    number = forecast["noaa_ars"].explode(empty_as_null=False).drop_nulls()[0]
    added = flare(sun, ISSUE + 20.5 * HOUR, "M9.9", number)
    weaker = sun.flares.filter(pl.col("goes_class") < "M9.9")
    replay.sun = replace(sun, flares=pl.concat([weaker, added]).sort("start"))
    catch_up(ISSUE + 3.1 * DAY)
    assert read_verified(store)["observed_x"].sum() == 0

    replay.sun = replace(
        sun, flares=replay.sun.flares.with_columns(pl.col("goes_class").replace("M9.9", "X1.0"))
    )
    assert catch_up(ISSUE + 3.3 * DAY) == 2
    hits = read_verified(store).filter(observed_x=1)
    assert hits.select("scope", "horizon_hours").rows() == [("full_disk", 24), ("region", 24)]
    assert number in hits["noaa_ars"][1]
    assert store.forecasts.files() == issued


def test_a_patch_is_rescored_when_its_number_arrives(store, replay, sun, set_clock, catch_up):
    set_clock(ISSUE)
    newest = sun.nrt.filter(pl.col("time") < ISSUE - 3 * HOUR).tail(20)
    harpnum, numbers = newest.sort("USFLUX").select("harpnum", "noaa_ars").row(-1)
    early = (pl.col("harpnum") == harpnum) & (pl.col("time") < ISSUE + 2 * DAY)
    nrt = sun.nrt.with_columns(noaa_ars=pl.when(early).then([]).otherwise("noaa_ars"))
    flares = pl.concat([sun.flares, flare(sun, ISSUE + 5.5 * HOUR, "X9.0", numbers[0])])
    flares = flares.with_columns(latitude=None, longitude=None).cast(sun.flares.schema)
    replay.sun = replace(sun, nrt=nrt, flares=flares.sort("start"))
    fetch_and_issue(store, replay)

    catch_up(ISSUE + 2.5 * DAY)
    assert read_verified(store).filter(harpnum=harpnum)["observed_x"].sum() == 0
    fetch_recent(store, replay.settings(), ISSUE, replay.now)
    verify(store, replay.settings())
    assert read_verified(store).filter(harpnum=harpnum)["observed_x"].to_list()[-2:] == [1, 1]


def test_each_forecast_is_scored_on_its_own_flux_scale(store, replay, sun, forecast, catch_up):
    old_scale = forecast.with_columns(
        pl.col("issue_time", "valid_start", "valid_end") + HOUR, flux_scale=pl.lit("as-reported")
    )
    keep_forecast(store, old_scale)
    added = flare(sun, ISSUE + 5.5 * HOUR, "M8.0", None).with_columns(satellite=pl.lit("G15"))
    before = sun.flares.filter(pl.col("start") < ISSUE)
    replay.sun = replace(sun, flares=pl.concat([before, added]))
    catch_up(ISSUE + 2 * DAY)
    disk = read_verified(store).filter(scope="full_disk", horizon_hours=24)
    assert disk.select("flux_scale", "observed_x").rows() == [("modern", 1), ("as-reported", 0)]


def test_later_days_are_scored_on_their_own_hours_beside_swpc(
    store, replay, sun, forecast, catch_up
):
    midnight = ISSUE - 12 * HOUR
    without = {hours: (0.9, hours / 100, 0.01) for hours in (24, 48, 72)}
    rows = three_days(shifted(forecast, -12 * HOUR)).with_columns(model_id=pl.lit("newer"))
    keep_forecast(store, rows, Explanation(regions=[], without_swpc=without))
    weaker = sun.flares.filter(~pl.col("goes_class").str.starts_with("X"))
    added = flare(sun, midnight + 30 * HOUR, "X2.0", None)
    replay.sun = replace(sun, flares=pl.concat([weaker, added]).sort("start"))
    catch_up(midnight + 50 * HOUR)
    assert read_verified(store).filter(issue_time=midnight)["observed_x"].to_list() == [0, 1]

    fetch_bulletins(store, replay.settings(), midnight - DAY, replay.now)
    catch_up(midnight + 74 * HOUR)
    verified = read_verified(store).filter(issue_time=midnight)
    assert verified["observed_x"].to_list() == [0, 1, 0]
    assert verified["without_swpc_p_m"].to_list() == [0.24, 0.48, 0.72]
    bulletin = read_bulletins(store, midnight - DAY, midnight).row(0, named=True)
    assert verified["swpc_p_m"].to_list() == [bulletin[f"p_m_day{day}"] for day in (1, 2, 3)]
    assert read_verified(store).filter(issue_time=ISSUE)["swpc_p_m"].is_null().all()


def test_automatic_updates_stay_out_of_the_documented_query(store, forecast, catch_up):
    keep_forecast(store, flag_automatic(shifted(forecast, HOUR)))
    catch_up(ISSUE + 2 * DAY)
    asked, automatic = (
        pl.read_parquet(f"{store.home}/{folder}/*.parquet")
        for folder in ("verification", "verification/updates")
    )
    assert ({*asked["issue_time"]}, {*automatic["issue_time"]}) == ({ISSUE}, {ISSUE + HOUR})
    assert_frame_equal(read_verified(store), pl.concat([asked, automatic]))


def test_an_hourly_run_scores_what_is_new_and_ends_as_a_fresh_one_would(
    store, replay, forecast, catch_up, files_read, monkeypatch
):
    for hours in range(12, 240, 12):
        keep_forecast(store, flag_automatic(three_days(shifted(forecast, hours * HOUR))))
    catch_up(ISSUE + 7.9 * DAY)
    scored, original = [], outcomes.add_outcomes

    def noting(store, rows, catalogue):
        scored.extend(rows["issue_time"])
        return original(store, rows, catalogue)

    monkeypatch.setattr(outcomes, "add_outcomes", noting)
    files_read.clear()
    assert catch_up(ISSUE + 8.1 * DAY) == 3
    assert sum(name.startswith("forecasts/") for name in files_read) == 3
    assert min(scored) > ISSUE + 4 * DAY

    step_by_step = read_verified(store)
    shutil.rmtree(store.verification.location())
    verify(store, replay.settings())
    assert_frame_equal(read_verified(store), step_by_step)


def test_settled_months_are_not_read_again(store, replay, forecast, catch_up, files_read):
    catch_up(ISSUE + 4 * DAY)
    keep_forecast(store, shifted(forecast, 70 * DAY))
    files_read.clear()
    verify(store, replay.settings())
    written = store.verification.files()
    assert verify(store, replay.settings()) == 0
    assert store.verification.files() == written
    assert files_read.count("forecasts/20240410T120000Z_live.parquet") == 1
    assert not [name for name in files_read if "2024-01" in name or "202401" in name]


def test_a_damaged_forecast_is_named_and_costs_only_its_own_rows(store, replay, forecast, catch_up):
    store.forecasts.write_bytes(name := "20240131T000000Z_live.parquet", b"junk")
    for _ in range(2):
        with pytest.raises(DamagedFileError, match=name):
            catch_up(ISSUE + 4 * DAY)
    assert read_verified(store)["observed_c"].count() == forecast.height
    store.forecasts.delete(name)
    assert verify(store, replay.settings()) == 0


def test_a_run_that_is_killed_at_any_write_is_made_good(
    store, replay, forecast, catch_up, monkeypatch
):
    keep_forecast(store, flag_automatic(shifted(forecast, HOUR)))
    catch_up(ISSUE + 8 * HOUR)
    write, allowed = Folder.write_bytes, iter(())

    def dying(folder, name, data):
        if "verification" in folder.key and not next(allowed, False):
            raise KeyboardInterrupt
        write(folder, name, data)

    # A run writes the month's two files, the ledger and the sums.
    for writes, hours in enumerate([14, 26, 50, 74]):
        allowed = iter([True] * writes)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Folder, "write_bytes", dying)
            catch_up(ISSUE + hours * HOUR)
        verify(store, replay.settings())
        ended = forecast.filter(pl.col("horizon_hours") <= hours)
        assert read_verified(store)["observed_c"].count() == 2 * ended.height
        assert read_sums(store)["rows"].sum() == 3 * 2 * ended.height


def test_outcomes_without_forecasts_are_kept_in_the_present_schema(store, replay, forecast):
    old = shifted(forecast, -100 * DAY).with_columns(observed_m=1.0)
    store.verification.write_frame("2023-10.parquet", old)
    verify(store, replay.settings())
    assert_frame_equal(pl.read_parquet(f"{store.home}/verification/*.parquet")[old.columns], old)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_a_lost_result_is_made_again(store, replay, forecast, catch_up, spoil):
    catch_up(ISSUE + 2 * DAY)
    expected = read_verified(store)
    spoil(Path(store.verification.location("2024-01.parquet")))
    verify(store, replay.settings())
    assert_frame_equal(read_verified(store), expected)
