"""Loading flare lists and SWPC event reports. Nothing is stored unless every file can be read."""

import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from flarepipe import tables, times
from flarepipe.errors import InputError
from flarepipe.flares import days, events
from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.days import SourceDay
from flarepipe.flares.lists import ListOptions, coverage, read_list
from flarepipe.flares.refresh import refresh_catalogue
from flarepipe.store import Store
from flarepipe.tables import Tally
from flarepipe.tables.archives import tar_texts, whole_text
from flarepipe.times import DAY

MAX_FILE_BYTES = 200_000_000
_HEADER_CHARACTERS = 4000
_MOST_DROPPED, _MOST_DROPPED_SHARE = 3, 0.05


@dataclass(frozen=True)
class FlareImport:
    files: list[Tally]
    #: How many more flares the catalogue has than before.
    new: int
    #: Rows that were another copy of a flare in these files or in the store.
    merged: int
    #: Stored rows that a newer revision of the same list or report replaced.
    replaced: int


def import_flares(
    store: Store, paths: Sequence[Path], options: ListOptions | None = None
) -> FlareImport:
    """Store the flares of these files, and the time that they cover. ``options`` are for lists."""
    options = options or ListOptions()
    tallies: list[Tally] = []
    accounts: list[SourceDay] = []
    loose: list[events.Report] = []
    lists: list[tuple[list[SourceDay], Tally]] = []
    for path in {path.resolve(): path for path in paths}.values():
        with tables.naming(path):
            tables.check_file(path, MAX_FILE_BYTES)
            tally = Tally(str(path))
            if tarfile.is_tarfile(path):
                accounts += _report_days(_read_tar(path, tally), tally)
            elif reports := _read_loose(path):
                loose += reports
                continue
            else:
                arriving = read_list(path, options, tally)
                _refuse_clash(arriving, [a for listed, _ in lists for a in listed])
                lists.append((arriving, tally))
            tallies.append(tally)
    if loose:
        tallies.append(Tally("SWPC event reports"))
        accounts += _report_days(loose, tallies[-1])
    if not lists and replace(options, date_order=None) != ListOptions():
        raise InputError("These options are for flare lists; an event report says what it covers.")
    arrivals = accounts + [account for listed, _ in lists for account in listed]
    for listed, tally in lists:
        if options.complete is None:
            listed = _uncovered_if_thin(store, listed, arrivals, tally)
        accounts += listed + _withdrawn(store, listed, arrivals, tally)

    period = min(a.day for a in accounts) - DAY, max(a.day for a in accounts) + 2 * DAY
    refresh_catalogue(store)
    before = load_catalogue(store, "modern", *period).flares.height
    changes = days.write_days(store, accounts)
    refresh_catalogue(store)
    new = max(load_catalogue(store, "modern", *period).flares.height - before, 0)
    sound = sum(tally.read - tally.rejected.total() for tally in tallies)
    return FlareImport(tallies, new, max(sound - new, 0), changes.removed)


def _read_loose(path: Path) -> list[events.Report]:
    """The reports in a text file; none if it is some other kind of file."""
    with tables.open_text(path) as file:
        if not events.is_report(file.read(_HEADER_CHARACTERS)):
            return []
    return events.parse_reports(whole_text(path, MAX_FILE_BYTES), path.name)


def _read_tar(path: Path, tally: Tally) -> list[events.Report]:
    reports: list[events.Report] = []
    skipped = 0
    for name, text in tar_texts(path, MAX_FILE_BYTES):
        named_so = name.lower().endswith("events.txt") and not name.startswith(".")
        if named_so or events.is_report(text[:_HEADER_CHARACTERS]):
            with tables.naming(repr(name)):
                reports += events.parse_reports(text, repr(name))
        else:
            skipped += 1
    if not reports:
        raise InputError("this archive holds no SWPC event report. Unpack a flare list first.")
    if skipped:
        tally.notes.append(f"{skipped:,} files in it are not event reports and were skipped.")
    return reports


def _report_days(reports: list[events.Report], tally: Tally) -> list[SourceDay]:
    accounts = events.report_days(reports, tally)
    listed = sorted({account.day for account in accounts})
    whole = {a.day for a in accounts if a.covered == (a.day, a.day + DAY)}
    tally.notes.append(
        f"Reports for {len(listed):,} days from {listed[0]:%F} to {listed[-1]:%F}; "
        f"{len(whole):,} cover their whole day."
    )
    if listed[-1] > times.now():
        raise InputError(f"A report is dated {listed[-1]:%F}, which is in the future.")
    return accounts


def _uncovered_if_thin(
    store: Store, listed: list[SourceDay], arrivals: list[SourceDay], tally: Tally
) -> list[SourceDay]:
    """The list's accounts, which cover nothing if other sources show it to be a selection."""
    months = sorted({times.month_name(account.day) for account in listed if account.covered})
    stored = (account for month in months for account in days.read_month(store, month))
    sign = coverage.missed_flares(listed, chain(stored, arrivals))
    if sign is None:
        return listed
    tally.notes[:] = [note for note in tally.notes if not note.startswith(coverage.COVERS)]
    tally.notes += [coverage.selection_note(sign), coverage.COVERS_NOTHING]
    return [replace(account, covered=None) for account in listed]


def _withdrawn(
    store: Store, arriving: list[SourceDay], arrivals: list[SourceDay], tally: Tally
) -> list[SourceDay]:
    """Empty accounts of the other days that this list had, if the new file corrects it.

    A correction drops a stray date or a wrong --start. A file that reaches further, or that
    lacks many of the earlier flares, is another instalment, and the earlier days stay.
    """
    earlier = [a for a in days.same_source_around(store, arriving[0]) if a.covered or a.flares]
    first, last = arriving[0].day, arriving[-1].day
    given = {account.key for account in arrivals}  # by this file, or by another of the same import
    outside = [a for a in earlier if a.key not in given]
    if not outside:
        return []
    dropped, listed = (sum(len(a.flares) for a in part) for part in (outside, earlier))
    shrank = earlier[0].day <= first and last <= earlier[-1].day
    correction = shrank and dropped <= max(1, min(_MOST_DROPPED_SHARE * listed, _MOST_DROPPED))
    tally.notes.append(
        f"An earlier import of it had {len(outside):,} other days, from {outside[0].day:%F} to "
        f"{outside[-1].day:%F}. They are {'withdrawn' if correction else 'kept'}."
    )
    now = times.now()
    return [replace(a, flares=(), covered=None, revised_at=now) for a in outside if correction]


def _refuse_clash(arriving: list[SourceDay], earlier: list[SourceDay]) -> None:
    """Two files under one name would pass for revisions of one list, and one would be lost."""
    if {account.key for account in earlier} & {account.key for account in arriving}:
        raise InputError(
            "another of these lists has some of the same days. "
            "Import them one at a time, each with its own --name."
        )
