"""The page's words for flags, parameters and quantities."""

from datetime import datetime, timedelta

from flarepipe.flares.classes import LETTER_FLUX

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


def cautions(flags: list[str]) -> list[str]:
    named: dict[str, list[str]] = {}
    for flag in flags:
        kind, _, parameter = flag.partition(":")
        if kind not in ("unnumbered", "small"):  # the region's name and place say so
            named.setdefault(_FLAGS.get(kind, kind), []).append(parameter)
    return [f"{', '.join(names)} {meaning}".strip() for meaning, names in named.items()]


def goes_class(flux: float) -> str:
    """Rounded down, so that a flare just short of M1.0 does not read C10.0."""
    letter = [letter for letter, floor in LETTER_FLUX.items() if flux >= floor][-1]
    return f"{letter}{int(round(flux / LETTER_FLUX[letter] * 10, 6)) / 10:.1f}"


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


def score(value: float | None) -> str:
    return "?" if value is None else f"{value:z.2f}".replace("-", "−")


def utc(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def day_and_time(time: datetime) -> str:
    return f"{time.day} {time:%b %H:%M}"


def duration(span: timedelta) -> str:
    hours = span / timedelta(hours=1)
    return f"{round(hours, 1):g} h" if hours < 10 else f"{hours:.0f} h"
