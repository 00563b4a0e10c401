"""Which of NCEI's daily reports a new store can do without for a few days."""

from datetime import datetime, timedelta

from flarepipe import times
from flarepipe.flares import days, events, replies
from flarepipe.flares.refresh import merged_months, refresh_catalogue
from flarepipe.store import Store
from flarepipe.times import DAY, Span

#: A forecast reads the regions of flares up to this age. Older ones count for the whole Sun only.
_REGIONS_READ_FOR = timedelta(days=30)


def reports_that_can_wait(store: Store, due: list[datetime], period: Span) -> list[datetime]:
    """Those of the due days that other lists describe well enough for a forecast at the end.

    SWPC's live list is as good as a report. HEK's copy often lacks regions, so it will do only for
    older days, and not where that leaves a month without labels. Days after the oldest stored
    report never wait, since forecasts may have to be verified against them.
    """
    reports = days.read_source(store, events.REPORT_SOURCE, period)
    oldest_report = min((report.day for report in reports), default=period[1])
    if not (backlog := [day for day in due if day < oldest_report]):
        return []

    def whole_days(source: str) -> set[datetime]:
        stored = days.read_source(store, source, period)
        return {d.day for d in stored if d.covered == (d.day, d.day + DAY)}

    live = whole_days(replies.LIVE_SOURCE)
    copied = set().union(*(whole_days(hek.source) for hek in replies.HEK_LISTS))
    listed = live | {day for day in copied if day + DAY <= period[1] - _REGIONS_READ_FOR}
    refresh_catalogue(store)
    sound = {name for name, m in merged_months(store).items() if not any(m["doubts"].values())}
    return [day for day in backlog if day in listed and times.month_name(day) in sound]
