import json
from datetime import timedelta
from urllib.error import HTTPError
from urllib.request import urlopen

import drms
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flarepipe.errors import InputError
from flarepipe.replay import archived_sun, synthetic_sun
from flarepipe.sharp.records import GOOD_QUALITY
from flarepipe.times import as_utc

NOON = as_utc("2024-01-10T12:00")


@pytest.fixture
def query(replay):
    url = replay.urls["jsoc_url"]
    client = drms.Client(drms.ServerConfig(name="x", cgi_baseurl=url, cgi_jsoc_info="jsoc_info"))
    return lambda slots, key="T_REC": client.query(f"hmi.sharp_cea_720s_nrt[]{slots}", key=key)


def get(url):
    with urlopen(url, timeout=60) as reply:
        return reply.read().decode()


def search_hek(replay, source, page=1):
    period = "event_starttime=2024-01-10T00:00:00&event_endtime=2024-01-11T00:00:00"
    filters = f"param0=FRM_Name&op0=%3D&value0={source}&page={page}"
    return json.loads(get(f"{replay.urls['hek_url']}{period}&{filters}"))


def test_a_seed_fixes_the_sun():
    first, again, other = (synthetic_sun(seed=seed, days=5) for seed in (1, 1, 2))
    assert_frame_equal(first.nrt, again.nrt)
    assert_frame_equal(first.flares, again.flares)
    assert not first.flares.equals(other.flares)


def test_flares_come_from_the_regions_with_strong_currents(sun):
    regions = sun.records.filter(GOOD_QUALITY).explode("noaa_ars").drop_nulls("noaa_ars")
    helicity = regions.group_by(noaa_ar="noaa_ars").agg(pl.median("TOTUSJH"))
    strong = helicity.filter(pl.col("TOTUSJH") > pl.median("TOTUSJH"))["noaa_ar"]
    assert sun.flares["noaa_ar"].is_in(strong.to_list()).mean() > 0.85


def test_live_records_have_other_numbers_flags_and_late_regions(sun):
    assert set(sun.nrt["harpnum"]).isdisjoint(sun.records["harpnum"])
    assert (sun.nrt["quality"] != 0).all()
    assert 0.9 < sun.nrt.select(GOOD_QUALITY.mean()).item() < 1
    numbered = sun.nrt.group_by("harpnum").agg(share=(pl.col("noaa_ars").list.len() > 0).mean())
    assert numbered["share"].min() == 0
    assert numbered["share"].is_between(0, 1, closed="none").any()


def test_record_sets_select_as_jsocs_do(query):
    first, last = "2024.01.05_01:00:00_TAI", "2024.01.05_02:00:00_TAI"
    assert query(f"[{first}/1h]")["T_REC"].max() == "2024.01.05_01:48:00_TAI"
    assert query(f"[{first}-{last}]")["T_REC"].max() == last
    assert set(query(f"[{first}]", "TOTBSQ")["TOTBSQ"]) == {"Invalid KeyLink"}
    assert list(query("[2020.01.01_00:00:00_TAI/1d]").columns) == []
    with pytest.raises(drms.DrmsQueryError, match="invalid record-set"):
        query("[yesterday]")


def test_nothing_later_than_now_is_served(replay, query):
    replay.now = NOON
    assert set(query("[$]")["T_REC"]) == {"2024.01.10_11:00:00_TAI"}
    events = json.loads(get(replay.urls["swpc_url"] + "json/edited_events.json"))
    assert as_utc(max(event["end_datetime"] for event in events)) <= NOON
    rows = search_hek(replay, "SWPC")["result"]
    assert as_utc(max(row["event_endtime"] for row in rows)) <= NOON
    assert ":Created: 2024 Jan 10 1200" in get(
        replay.urls["ncei_url"] + "2024/01/20240109events.txt"
    )
    with pytest.raises(HTTPError, match="404"):
        get(replay.urls["ncei_url"] + "2024/01/20240110events.txt")


def test_hek_pages_and_can_lose_its_region_numbers(replay):
    whole = search_hek(replay, "SWPC")["result"]
    replay.hek_page_size = len(whole) - 1
    first, second = (search_hek(replay, "SWPC", page) for page in (1, 2))
    assert (first["overmax"], second["overmax"]) == (True, False)
    assert first["result"] + second["result"] == whole

    replay.blank_hek_regions = True
    assert {row["ar_noaanum"] for row in search_hek(replay, "SWPC")["result"]} == {0}
    ssw = search_hek(replay, "SSW+Latest+Events")["result"]
    assert [row["ar_noaanum"] for row in ssw] == [row["ar_noaanum"] % 10000 for row in whole[:-1]]


def test_swpc_longitudes_are_east_positive(replay, sun):
    region = json.loads(get(replay.urls["swpc_url"] + "json/solar_regions.json"))[0]
    record = sun.nrt.filter(pl.col("noaa_ars").list.contains(region["region"] + 10000))[-1]
    assert region["longitude"] == pytest.approx(-record["longitude"].item(), abs=1)


def test_an_archive_is_served_whole(archive):
    sun = archived_sun(archive)
    assert (sun.records.height, sun.flares.height) == (819_330, 9_903)
    assert (sun.start, sun.end) == (as_utc("2010-05-01"), as_utc("2015-01-01"))
    assert b"X3.1" in sun.reports[as_utc("2014-10-24").date()]
    assert sun.nrt["time"].max() > sun.end + timedelta(days=4000)


def test_a_folder_that_is_no_archive_is_refused(tmp_path):
    with pytest.raises(InputError, match="is no archive"):
        archived_sun(tmp_path)
