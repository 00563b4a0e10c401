import json
from datetime import timedelta

import pytest

from flarepipe import times
from flarepipe.flares import coverage
from flarepipe.flares.replies import HEK_LISTS, hek_days, live_days
from flarepipe.tables import Tally
from flarepipe.times import as_utc

MARCH = as_utc("2022-03-01"), as_utc("2022-04-01")


def hek_row(time, **changes):
    return {"event_starttime": time, "event_peaktime": time, "fl_goescls": "C1.0"} | changes


def event(time, **changes):
    times_given = dict.fromkeys(["begin_datetime", "max_datetime", "end_datetime"], time)
    return times_given | {"type": "XRA", "particulars1": "C1.0", "region": 2960} | changes


def covered(accounts):
    return [span[:2] for span in coverage.union((*a.covered, 0) for a in accounts if a.covered)]


def from_hek(*reply, hek_list=HEK_LISTS[0]):
    return hek_days(reply, hek_list, MARCH, Tally("HEK"))


def test_only_a_reply_with_swpc_flares_covers_time():
    flares = hek_row("2022-03-10T10:00:00"), hek_row("2022-03-20T10:00:00")
    assert covered(from_hek(*flares)) == [MARCH]
    assert covered(from_hek()) == covered(from_hek(*flares, hek_list=HEK_LISTS[1])) == []


def test_a_feed_that_stalls_is_not_a_quiet_sun():
    busy = [hek_row(f"2022-03-0{day}T{hour}:00:00") for day in (1, 2, 3) for hour in (10, 15, 20)]
    assert covered(from_hek(*busy)) == [(MARCH[0], as_utc("2022-03-03 20:00"))]


def test_recent_time_is_covered_only_up_to_the_newest_flare(monkeypatch):
    monkeypatch.setattr(times, "now", lambda: MARCH[1])
    accounts = from_hek(hek_row("2022-03-10T10:00:00"), hek_row("2022-03-30T10:00:00"))
    assert covered(accounts) == [(MARCH[0], as_utc("2022-03-30 10:00"))]


def test_the_live_feed_covers_until_it_was_written_or_a_flare_is_rising():
    now, feed = as_utc("2022-03-05 12:00"), [event("2022-03-01T06:00:00", type="RSP")]
    feed.append(event("2022-03-04T10:00:00"))
    first = as_utc("2022-03-01 06:00")
    assert covered(live_days(feed, now, MARCH, Tally("SWPC"))) == [(first, now)]
    feed.append(
        event("2022-03-05T11:50:00", particulars1=None, max_datetime=None, end_datetime=None)
    )
    assert covered(live_days(feed, now, MARCH, Tally("SWPC"))) == [
        (first, now - timedelta(minutes=10))
    ]
    assert live_days([], now, MARCH, Tally("SWPC")) == []


@pytest.mark.parametrize(
    ("hek_list", "expected"),
    [
        (HEK_LISTS[0], [("C1.4", 11263, None, None), ("X6.9", 11263, 17, 69)]),
        (HEK_LISTS[1], [("C1.4", None, 15, 69), ("X6.9", None, 14, 69)]),
    ],
)
def test_a_recorded_reply(archive, hek_list, expected):
    reply = json.loads((archive / "replies/hek/2011-08-09.json").read_text())["result"]
    reply = [row for row in reply if row["frm_name"] == hek_list.method]
    (day,) = hek_days(reply, hek_list, (as_utc("2011-08-09"), as_utc("2011-08-10")), Tally("HEK"))
    assert [(f.goes_class, f.noaa_ar, f.latitude, f.longitude) for f in day.flares] == expected
    assert day.flares[1].peak == as_utc("2011-08-09 08:05")


def test_the_day_of_a_flare_without_a_class_is_not_covered():
    sound, now = ["2022-03-01T06:00:00", "2022-03-04T10:00:00"], as_utc("2022-03-05 12:00")
    feed = [*map(event, sound), event("2022-03-03T10:00:00", particulars1=None)]
    reply = [*map(hek_row, sound), hek_row("2022-03-03T10:00:00") | {"fl_goescls": ""}]
    for accounts in live_days(feed, now, MARCH, Tally("SWPC")), from_hek(*reply):
        assert [a.day.day for a in accounts[:4] if not a.covered] == [3]
