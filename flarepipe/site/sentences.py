"""The sentences that the page and the bulletin share. None stands for nothing to say."""

from flarepipe.flares.classes import LETTER_FLUX
from flarepipe.forecast.table import percent, reasons
from flarepipe.inputs.status import WITHOUT_HISTORY, Status, is_fallback
from flarepipe.site import wording
from flarepipe.site.desk import Desk
from flarepipe.site.trust import Trust
from flarepipe.site.wording import day_and_time, score
from flarepipe.verification.sample import OURS
from flarepipe.verification.standing import TOO_FEW

_WITHOUT_MAGNETIC = {Status.NO_SHARP_DATA, Status.STALE, Status.TOO_FEW_RECORDS}


def basis(desk: Desk) -> str | None:
    """What a fallback rests on, what it lacks, and since when."""
    if not is_fallback(desk.issue["status"]):
        return None
    statuses = desk.issue["status"].split("+")
    lacking = "; ".join(_lack(desk, status) for status in statuses if is_fallback(status))
    if desk.issue["p_m"] is None:
        return f"{lacking}. This does not mean that the Sun is quiet."
    whole = Status.SHORT_FLARE_HISTORY not in statuses
    flares = "the Sun’s recent flares" if whole else "the flares that are listed"
    used = {
        "magnetic data": not {*_WITHOUT_MAGNETIC, Status.NO_REGIONS}.intersection(statuses),
        flares: Status.NO_FLARE_HISTORY not in statuses,
        "the radio flux": desk.had_input("radio_"),
        "SWPC’s forecast": desk.had_input("swpc_"),
    }
    inputs = wording.listing([name for name, is_used in used.items() if is_used])
    return f"{lacking}, so these figures rest on {inputs or 'long-term flare rates'}."


def _lack(desk: Desk, status: str) -> str:
    if status not in (Status.NO_SHARP_DATA, Status.STALE) or not (last := desk.last_record):
        return reasons(status)
    age = wording.short_duration(desk.time - last)
    return f"no usable magnetic data from JSOC since {wording.utc(last)} ({age} before issue)"


def change(desk: Desk) -> str | None:
    """How the chance of an M flare has moved since the last issue, and why."""
    now, moved = desk.issue["p_m"], desk.explanation.change
    last = desk.previous.get(desk.issue["horizon_hours"], {})
    if moved:
        since, before = moved.since, moved.before["m"]
    elif last.get("p_m") is not None and now is not None:
        since, before = last["issue_time"], last["p_m"]
    else:
        return None
    verb = "stays at" if percent(now) == percent(before) else "rose" if now > before else "fell"
    figures = percent(now) if verb == "stays at" else f"from {percent(before)} to {percent(now)}"
    text = f"M+ {verb} {figures} since the issue of {day_and_time(since)}"
    if last and is_fallback(last["status"]):
        text += ", which was a fallback"
    if moved:
        return f"{text}: {moved.text('m')}."
    return f"{text}{', by another model' * (last['model_id'] != desk.issue['model_id'])}."


def latest_flare(desk: Desk) -> str | None:
    """Of a flare in progress or just ended, and whether the forecast knew of it."""
    if not (flare := desk.activity.latest):
        return None
    parts = [f"began {flare.start:%H:%M}"]
    if flare.peak:
        parts.append(f"peaked at {flare.goes_class} at {flare.peak:%H:%M}")
    if flare.end:
        parts.append(f"ended {flare.end:%H:%M} UTC")
    else:
        level = f"at {flare.current_class}" if flare.current_class else "going on"
        parts.append(f"and was {level} at {flare.seen_at:%H:%M} UTC")
    late = "" if desk.counts_flare(flare.peak) else " It came too late for this forecast."
    return f"{', '.join(parts)}.{late}"


def last_day(desk: Desk) -> str:
    """The listed flares of the last 24 hours."""
    flares = desk.activity.flares
    gaps = WITHOUT_HISTORY.intersection(desk.issue["status"].split("+"))
    doubt = " The flare lists are incomplete." if gaps else ""
    if until := desk.activity.listed_until:
        doubt += f" Flares after {day_and_time(until)} UTC may be missing."
    if not flares:
        return f"None of class C or above is listed for the last 24 hours.{doubt}"
    top = max(flares, key=lambda flare: flare["flux"])
    source = f" from {top['noaa_ar']}" if top["noaa_ar"] else ""
    counts = wording.counts(desk.activity.counts)
    strongest = f"strongest {top['name']}{source} at {day_and_time(top['peak'])}"
    scale = " (counted on today’s scale)" if desk.rescaled else ""
    return f"{counts} in the last 24 hours{scale}; {strongest}.{doubt}"


def is_major(desk: Desk) -> bool:
    """Whether the latest flare has reached class M."""
    flare = desk.activity.latest
    classes = [flare.goes_class, flare.current_class] if flare else []
    return any(LETTER_FLUX[name[0]] >= LETTER_FLUX["M"] for name in classes if name)


def verdicts(trust: Trust, method: str = OURS) -> list[tuple[str, str]]:
    """For the full disk's M+: a verdict on us against each rival, and the figures behind it."""
    skill, found = trust.skill, []
    rivals = {"SWPC": skill.beside_swpc, "climatology": skill.overall} if skill else {}
    for rival, comparison in rivals.items():
        if comparison is None:
            continue
        verdict, count = comparison.verdict(method), f"{comparison.forecasts:,}"
        if verdict == TOO_FEW:
            found.append((f"{verdict} against {rival}", f"{count} scored"))
            continue
        lead = comparison.lead[method]
        link = "than" if verdict in ("better", "worse") else "from"
        interval = f"95% interval {score(lead.low, signed=True)} to {score(lead.high, signed=True)}"
        figures = (
            f"Brier skill lead {score(lead.value, signed=True)}, {interval}, {count} forecasts"
        )
        found.append((f"{verdict} {link} {rival}", figures))
    return found or [(TOO_FEW, "0 scored")]
