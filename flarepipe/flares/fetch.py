"""Fetching flares from every source. When one is down, the others are still asked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby

from flarepipe import times
from flarepipe.errors import SourceError
from flarepipe.flares import automatic, days, events, replies, xrays
from flarepipe.flares.days import SourceDay
from flarepipe.flares.refresh import merged_months, refresh_catalogue, restore_sources
from flarepipe.settings import Settings
from flarepipe.sources import noaa
from flarepipe.sources.outcomes import record_outcome, recording_outcome
from flarepipe.sources.retry import SUSPECT_ABSENCES, ask_each
from flarepipe.store import Store
from flarepipe.tables import Tally
from flarepipe.times import DAY, Span

_Fetch = Callable[[Store, Settings, Span, Tally], Iterator[list[SourceDay]]]

#: A forecast reads the regions of flares up to this age. Older ones count for the whole Sun only.
_REGIONS_READ_FOR = timedelta(days=30)


@dataclass
class FlareFetch:
    """The outcome for each service that was asked: ``SWPC``, ``NCEI`` and ``HEK``."""

    rows: dict[str, int] = field(default_factory=dict)
    rejected: dict[str, int] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    #: Source rows that are new or revised, over all services.
    changed: int = 0


def fetch_flares(
    store: Store,
    settings: Settings,
    start: datetime,
    end: datetime,
    *,
    archives: bool = True,
    for_forecast: bool = False,
) -> FlareFetch:
    """Fetch the UTC days that overlap ``[start, end)`` and are missing or still being revised.

    Without ``archives`` only SWPC is asked. NCEI and HEK are hours to days behind it.
    ``for_forecast`` leaves to later calls most of the reports that a forecast at ``end`` can do
    without, since each takes a request.
    """
    period = times.floor_day(start), min(end, times.now())
    result = FlareFetch()
    restore_sources(store)
    fetches: dict[str, _Fetch] = {"SWPC": _live}
    if archives:
        fetches |= {"HEK": _hek, "NCEI": partial(_reports, for_forecast=for_forecast)}
    for service, fetch in fetches.items():
        tally, asked = Tally(service), False
        try:
            for source_days in fetch(store, settings, period, tally):
                asked = True
                result.changed += days.write_days(store, source_days).added
        except SourceError as error:
            asked = True
            result.failures[service] = str(error)
        if asked:
            result.rows[service], result.rejected[service] = tally.read, tally.rejected.total()
            record_outcome(store, service, result.failures.get(service))
    # The lists do without these two, so a failure is only noted.
    if period[1] > max(period[0], times.now() - xrays.SERVED_FOR):
        cost = "No X-ray flux to check the flare lists against: "
        with suppress(SourceError), recording_outcome(store, xrays.SERVICE, cost):
            xrays.fetch_xrays(store, settings)
    if (recent := max(period[0], times.floor_day(times.now() - automatic.TAKEN_FOR))) < period[1]:
        cost = "New flares are not seen until SWPC's edited list has them: "
        with suppress(SourceError), recording_outcome(store, automatic.SERVICE, cost):
            automatic.fetch_automatic(store, settings, (recent, period[1]))
    refresh_catalogue(store)
    return result


def fetch_report(settings: Settings, day: datetime) -> events.Report | None:
    """NCEI's event report of a UTC day, or None where the archive has none."""
    name = f"{day:%Y%m%d}events.txt"

    def parse(text: str) -> events.Report:
        if (report := events.parse_reports(text, name)[0]).day != day:
            raise SourceError(f"{name} holds the report of {report.day:%F}")
        return report

    return noaa.fetch_archived(settings, day, "events.txt", parse)


def _revisions(store: Store, source_days: list[SourceDay]) -> list[SourceDay]:
    """One SWPC source's new days, each compared with the one that it is to replace."""
    months = {times.month_name(source_day.day) for source_day in source_days}
    stored = [source_day for month in months for source_day in days.read_month(store, month)]
    return replies.as_revisions(stored, source_days)


def _live(
    store: Store, settings: Settings, period: Span, tally: Tally
) -> Iterator[list[SourceDay]]:
    if period[1] > max(period[0], times.now() - replies.LIVE_DAYS):
        product = noaa.fetch_product(settings, "edited_events", "begin_datetime")
        yield _revisions(store, replies.live_days(product.rows, product.as_of, period, tally))


def _reports(
    store: Store, settings: Settings, period: Span, tally: Tally, *, for_forecast: bool
) -> Iterator[list[SourceDay]]:
    past = max(period[0], noaa.FIRST_REPORT), min(period[1], times.floor_day(times.now()))
    due = days.due_days(store, events.REPORT_SOURCE, *past)
    if for_forecast:
        # The newest are asked for all the same: enough to notice a wrong address, and to catch up.
        later = _reports_that_can_wait(store, due, period)[:-SUSPECT_ABSENCES]
        due = [day for day in due if day not in later]
    failures: list[SourceError] = []
    answers = ask_each(due, partial(fetch_report, settings), "Event reports", failures)
    absent, found = [], False
    for _, month in groupby(answers, key=lambda answer: times.month_name(answer[0])):
        reports = dict(month)
        absent += [day for day, report in reports.items() if report is None]
        if present := [report for report in reports.values() if report]:
            found = True
            yield _revisions(store, events.report_days(present, tally))
    if not found and len(absent) >= SUSPECT_ABSENCES and not _still_serves(store, settings, past):
        raise SourceError(
            f"NCEI has no event report for any of the {len(absent)} days from {min(absent):%F}. "
            "Check FLAREPIPE_NCEI_URL."
        )
    if absent:
        yield [events.absent_report(day) for day in absent]
    if failures:
        raise failures[0]


def _still_serves(store: Store, settings: Settings, period: Span) -> bool:
    """Whether NCEI still has a report that it had before, as it does unless the archive moved."""
    reports = days.read_source(store, events.REPORT_SOURCE, period)
    day = next((report.day for report in reports if report.covered), None)
    return day is not None and fetch_report(settings, day) is not None


def _hek(store: Store, settings: Settings, period: Span, tally: Tally) -> Iterator[list[SourceDay]]:
    searches = [
        (span, hek_list)
        for hek_list in replies.HEK_LISTS
        for span in _spans(days.due_days(store, hek_list.source, *period))
    ]
    if not searches:
        return
    from flarepipe.sources import hek  # sunpy takes seconds to import

    def ask(search: tuple[Span, replies.HekList]) -> list[SourceDay]:
        span, hek_list = search
        reply = hek.search_flares(settings, hek_list.method, *span)
        return replies.hek_days(reply, hek_list, span, tally)

    failures: list[SourceError] = []
    for _, source_days in ask_each(sorted(searches, key=lambda s: s[0]), ask, "HEK", failures):
        yield source_days
    if failures:
        raise failures[0]


def _spans(due: list[datetime]) -> list[Span]:
    """Runs of consecutive days, cut at the ends of months."""
    spans: list[Span] = []
    for day in due:
        joins = spans and spans[-1][1] == day and day.day != 1
        spans.append((spans.pop()[0] if joins else day, day + DAY))
    return spans


def _reports_that_can_wait(store: Store, due: list[datetime], period: Span) -> list[datetime]:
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
