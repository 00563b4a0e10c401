"""A backtest's scores for a reader: one screen with a verdict, or every table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flarepipe import console, scores
from flarepipe.scores import Estimate
from flarepipe.verification.report import METRICS, SCOPES, Entry
from flarepipe.verification.rivals import Rival
from flarepipe.verification.sample import BASELINES, OURS, SWPC, WITHOUT_SWPC

#: With fewer events than this, resampling gives an interval that is too narrow to judge by.
MIN_EVENTS = 10
_SUBJECTS = dict(zip(SCOPES, ("Full disk", "Regions", "Fallbacks"), strict=True))
_BEST_BASELINE, _NO_SWPC = "the best baseline", "No SWPC"

#: The entries of one scope, horizon and class, by method.
Group = dict[str, Entry]


@dataclass(frozen=True)
class _Line:
    """Ours against one other method, on the same rows."""

    scope: str
    hours: int
    group: Group
    theirs: Entry

    @property
    def label(self) -> str:
        return f"{_SUBJECTS[self.scope]} {self.hours} h"

    def skill(self, method: str) -> str:
        value = self.group[method]["bss"]["value"] if method in self.group else None
        return Estimate(value, None, None).text()


def print_summary(entries: list[Entry], rivals: Sequence[Rival] = ()) -> None:
    """Brier skill against the baselines, SWPC and each rival, and who is ahead of whom."""
    if not entries:
        console.say("No scores: the flare catalogue does not cover this period.")
        return
    groups, verdicts = _groups(entries), []
    names = [rival.name for rival in rivals]
    for name in None, SWPC, *names:
        letter, lines = _lines(groups, name)
        if not lines:
            verdicts += [f"{name}: no row in common has a known outcome."] * (name in names)
            continue
        title = {None: _BEST_BASELINE, SWPC: "SWPC"}.get(name) or str(name)
        beside = [name, *(names if name == SWPC else [])] if name else []
        _print_lines(f"Brier skill for {letter} or stronger, against {title}", lines, beside)
        if name:
            console.say(_gaps(title, lines, next((r for r in rivals if r.name == name), None)))
        verdicts.append(f"Against {title}: {'; '.join(_verdicts(lines))}.")
        console.say("")
    console.say("Verdict, from the 95% interval of our lead:")
    for verdict in verdicts:
        console.say(f"  {verdict}")
    if any(WITHOUT_SWPC in group for group in groups.values()):
        console.say(f"{_NO_SWPC!r} is our skill without SWPC's forecast as an input.")


def _groups(entries: list[Entry]) -> dict[tuple[str, int, str], Group]:
    groups: dict[tuple[str, int, str], Group] = {}
    for entry in entries:
        key = entry["scope"], entry["horizon_hours"], entry["class"]
        groups.setdefault(key, {})[entry["method"]] = entry
    return groups


def _lines(groups: dict[tuple[str, int, str], Group], name: str | None) -> tuple[str, list[_Line]]:
    """The class to show, which is M if it had events, and its lines. None means the baselines."""

    def best_baseline(group: Group) -> Entry:
        present = (group[method] for method in BASELINES if method in group)
        return min(present, key=lambda entry: entry["bss_behind_flarepipe"]["value"] or 0)

    scopes = {f"{scope}_{name}" if name else scope: scope for scope in SCOPES}
    by_class: dict[str, list[_Line]] = {letter: [] for letter in "MCX"}
    for (scope, hours, letter), group in groups.items():
        if scope in scopes:
            theirs = group[name] if name else best_baseline(group)
            by_class[letter].append(_Line(scopes[scope], hours, group, theirs))
    letter = max(
        by_class, key=lambda c: (any(x.theirs["events"] for x in by_class[c]), bool(by_class[c]))
    )
    # To keep to one screen, periods under a day are shown only for the two main scopes of ours.
    lines = by_class[letter]
    short = {line.scope for line in lines} - {line.scope for line in lines if line.hours >= 24}
    short |= set() if name else {"full_disk", "region"}
    return letter, [line for line in lines if line.hours >= 24 or line.scope in short]


def _print_lines(title: str, lines: list[_Line], others: list[str]) -> None:
    shown = [m for m in (WITHOUT_SWPC, *others) if any(m in line.group for line in lines)]
    headings = [_NO_SWPC if method == WITHOUT_SWPC else method for method in shown]
    console.print_table(
        title,
        ["", "Events", "Ours", *headings, "Our lead"],
        (
            [
                line.label,
                f"{line.theirs['events']:,}",
                line.skill(OURS) if others else Estimate(**line.group[OURS]["bss"]).text(),
                *map(line.skill, shown),
                Estimate(**line.theirs["bss_behind_flarepipe"]).text(),
            ]
            for line in lines
        ),
    )


def _gaps(title: str, lines: list[_Line], rival: Rival | None) -> str:
    rows, lacks, events, we_lack = (
        sum(line.theirs[key] for line in lines)
        for key in ("rows", "rows_it_lacks", "events_it_lacks", "rows_flarepipe_lacks")
    )
    text = (
        f"{rows:,} rows in common. {title} lacks {lacks:,} of ours (events: {events:,}); "
        f"we lack {we_lack:,} of its."
    )
    if rival is None:
        text += "\nWe issue at 00:00, two hours after SWPC."
    elif rival.elsewhere:
        text += f"\n{rival.elsewhere:,} more of its rows have other issue times or periods."
    return text


def _verdicts(lines: list[_Line]) -> Iterator[str]:
    """For the full disk and for regions, at the period that is nearest to the day ahead."""
    for scopes in SCOPES[:1], SCOPES[1:]:
        if found := [line for line in lines if line.scope in scopes]:
            line = min(found, key=lambda line: (line.scope, abs(line.hours - 24)))
            yield f"{line.label.lower()}, {_verdict(line.theirs)}"


def _verdict(theirs: Entry) -> str:
    lead = Estimate(**theirs["bss_behind_flarepipe"])
    if min(theirs["events"], theirs["rows"] - theirs["events"]) < MIN_EVENTS:
        return "too few events to tell"
    if lead.low is None:
        return f"too short to tell (under {scores.MIN_BLOCKS} fortnights)"
    if not lead.below_zero:
        return "we are ahead" if lead.above_zero else "no clear difference"
    # A method can win any comparison by leaving out the rows on which it does badly.
    lacks = theirs.get("rows_it_lacks")
    if lacks and not Estimate(**theirs["bss_behind_flarepipe_on_all_rows"]).below_zero:
        return f"not shown, as it is ahead only where it forecasts, and skips {lacks:,} rows"
    return "we are behind"


def print_tables(entries: list[Entry]) -> None:
    """Every score of every method."""
    for (scope, hours, letter), group in _groups(entries).items():
        ours = group[OURS]
        console.print_table(
            f"{scope}, {hours} h, {letter} or stronger: "
            f"{ours['events']:,} events in {ours['rows']:,} forecasts; 95% intervals",
            ["Method", "Brier skill", "AUC", "Avg precision", "TSS", "HSS", "Our lead in skill"],
            (
                [method, *(Estimate(**entry[n]).text() for n in (*METRICS, "bss_behind_flarepipe"))]
                for method, entry in group.items()
            ),
        )
        for method, entry in group.items():
            if filled := entry["rows_as_climatology"]:
                console.say(f"{method} lacks its input on {filled:,} rows, and says climatology.")
            if "rows_it_lacks" in entry:
                overall = Estimate(**entry["bss_behind_flarepipe_on_all_rows"]).text()
                console.say(
                    f"{method} lacks {entry['rows_it_lacks']:,} of our rows, and we lack "
                    f"{entry['rows_flarepipe_lacks']:,} of its. With climatology in its gaps, "
                    f"our lead is {overall}."
                )
        bins = (f"{b['forecast']:.1%}→{b['observed']:.1%}" for b in ours["reliability"])
        console.say(f"Reliability (forecast→observed): {'  '.join(bins)}\n")
