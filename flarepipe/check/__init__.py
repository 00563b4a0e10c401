"""Whether the outside services still answer as this program expects. It uses no store."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from flarepipe import times
from flarepipe.check.probes import PROBES, Finding
from flarepipe.check.recording import Reply, recording
from flarepipe.errors import SourceError
from flarepipe.settings import Settings
from flarepipe.sources.clock import ClockError, judge_clock

_LONGEST_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Result:
    name: str
    finding: Finding
    seconds: float
    replies: list[Reply]

    def __str__(self) -> str:
        newest, mismatches = self.finding.newest, self.finding.mismatches
        facts = [f"{self.seconds:.2f} s"]
        if newest:
            facts.append(
                f"newest {newest:%F %H:%M} UTC, {times.duration(times.now() - newest)} old"
            )
        elif not mismatches:
            facts.append("no data, so no field was checked")
        verdict = "MISMATCH" if mismatches else "ok"
        return f"{self.name:<18}{verdict:<10}{'; '.join(facts + mismatches)}"


def check_services(settings: Settings) -> Iterator[Result]:
    """Run each probe, with one attempt at each request."""
    import flarepipe.sources.hek  # noqa: F401  (takes seconds, which are not HEK's latency)

    wait = min(settings.request_timeout_seconds, _LONGEST_WAIT_SECONDS)
    settings = settings.model_copy(update={"request_attempts": 1, "request_timeout_seconds": wait})
    seen: list[datetime] = []
    for name, probe in PROBES.items():
        started = time.perf_counter()
        with recording() as replies:
            try:
                finding = probe(settings, seen)
            except SourceError as error:
                finding = Finding(None, [str(error)])
        seen += [finding.newest] if finding.newest else []
        seconds = sum(reply.seconds for reply in replies) or time.perf_counter() - started
        yield Result(name, finding, seconds, replies)


def clock_verdict(results: list[Result]) -> tuple[bool, str]:
    """Whether a run would go ahead under this clock, and the line that says so."""
    leads = {r.name.split()[0]: reply.clock_lead for r in results for reply in r.replies}
    try:
        confirmed = judge_clock(leads)
    except ClockError as error:
        return False, f"{'Clock':<18}{'MISMATCH':<10}{error}"
    return True, f"{'Clock':<18}{'ok' if confirmed else 'unknown: no service told the time'}"
