"""The page's words for flags, parameters and quantities."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from flarepipe.flares.classes import LETTER_FLUX, class_name
from flarepipe.times import HOUR

MODES = {
    "hindcast": "Hindcast: made afterwards from what had been observed by then, not issued live.",
    "in_sample": "In sample: the model was trained on this time, so this is no test of its skill.",
}
_FLAGS = {
    "numbered_by_position": "number matched by position",
    "frozen": "records repeat themselves",
    "rejected": "implausible and left out",
    "missing": "estimated",
    "above": "above the training range",
    "below": "below the training range",
}
_HALE = {"A": "alpha", "B": "beta", "G": "gamma", "D": "delta"}
_GREEK = str.maketrans("ABGD", "αβγδ")


def cautions(flags: list[str]) -> list[str]:
    named: dict[str, list[str]] = {}
    for flag in flags:
        kind, _, parameter = flag.partition(":")
        if kind not in ("unnumbered", "small"):  # the region's name and place say so
            named.setdefault(_FLAGS.get(kind, kind), []).append(parameter)
    return [f"{', '.join(names)} {meaning}".strip() for meaning, names in named.items()]


def flare_name(flux: float, reported: str) -> str:
    """The class that a flare is known by, with ours beside it where the flux scales differ."""
    reported_flux = LETTER_FLUX[reported[0]] * float(reported[1:] or 1)
    same = abs(flux / reported_flux - 1) < 0.1
    return reported if same else f"{reported} ({class_name(flux)} on today’s scale)"


def counts(flares: Sequence[int | None]) -> str:
    """From the numbers of C, M and X flares: ``1 X, 4 C``."""
    if None in flares:
        return "?"
    named = [f"{count} {letter}" for count, letter in zip(flares, "CMX", strict=True) if count]
    return ", ".join(reversed(named)) or "none"


def classes(entry: dict[str, Any], *, spelled: bool = False) -> str:
    """The McIntosh and Hale class in a row of SWPC's region list: ``Ekc βγδ``."""
    hale = entry["hale"] or ""
    hale = "-".join(_HALE[letter] for letter in hale) if spelled else hale.translate(_GREEK)
    return f"{entry['mcintosh'] or ''} {hale}".strip()


def period(row: dict[str, Any]) -> str:
    """``6 hours`` from the issue time, or ``Day 2``."""
    hours = row["horizon_hours"]
    return f"{hours} hours" if row["valid_start"] == row["issue_time"] else f"Day {hours // 24}"


def listing(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def quantity(value: float) -> str:
    return format(value, ".0f" if 100 <= abs(value) < 1e5 else ".3g").replace("e+", "e")


def change(now: float | None, before: float | None) -> str:
    """In percentage points, between the two figures as they are shown."""
    if now is None or before is None:
        return ""
    points = round(100 * now) - round(100 * before)
    return f"▲ {points}" if points > 0 else f"▼ {-points}" if points else "±0"


def factor(value: float) -> str:
    """×2.5 or ÷12."""
    size = max(value, 1 / value)
    return f"{'×' if value > 0.95 else '÷'}{size:.{0 if size >= 10 else 1}f}"


def score(value: float | None, *, signed: bool = False) -> str:
    return "?" if value is None else f"{value:{'+' * signed}z.2f}".replace("-", "−")


def utc(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def day(time: datetime) -> str:
    return f"{time.day} {time:%b}"


def day_and_time(time: datetime) -> str:
    return f"{day(time)} {time:%H:%M}"


def short_duration(span: timedelta) -> str:
    hours = span / HOUR
    if hours >= 72:
        return f"{hours / 24:,.0f} days"
    return f"{round(hours, 1):g} h" if hours < 10 else f"{hours:.0f} h"
