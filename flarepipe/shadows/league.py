"""The live league table: each shadow against the model in service, on the same rows."""

from dataclasses import dataclass

import polars as pl

from flarepipe import console
from flarepipe.forecast.schema import DAILY, PROBABILITIES
from flarepipe.shadows.roster import ROSTER, Shadow
from flarepipe.store import Store
from flarepipe.verification import read_verified
from flarepipe.verification.record import SCOPE_NAMES, Skill, skills_of
from flarepipe.verification.sample import OURS
from flarepipe.verification.standing import TOO_FEW, Standing, standing_of
from flarepipe.verification.sums import add_up

SHADOW = "shadow"
_ROW = ["issue_time", "valid_start", "horizon_hours", "scope", "harpnum", "noaa_ars", "flux_scale"]


@dataclass(frozen=True)
class Place:
    """How one shadow does at one scope, period and class."""

    model_id: str
    skill: Skill
    #: With the methods ``SHADOW`` and ``OURS``, which is whatever model served at the time.
    standing: Standing
    #: The scored rows of the model in service that the shadow gave no probability for.
    lacks: int

    @property
    def order(self) -> tuple[str, int, float]:
        lead = self.standing.lead.get(SHADOW)
        behind = -lead.value if lead and lead.value is not None else float("inf")
        return self.skill.scope, self.skill.horizon_hours, behind


def league(store: Store, flare_class: str = "M") -> list[Place]:
    """By scope and period, the shadow with the largest lead first."""
    places = []
    letter = flare_class.lower()
    for model_id in ROSTER.read(store):
        rows = _beside_service(store, model_id).drop_nulls([f"p_{letter}", f"observed_{letter}"])
        given = pl.col(f"{SHADOW}_p_{letter}").is_not_null()
        for skill in skills_of(add_up(rows.filter(given), [OURS, SHADOW])):
            if skill.flare_class == flare_class:
                lacks = rows.filter(~given, scope=skill.scope, horizon_hours=skill.horizon_hours)
                standing = standing_of(skill.sums, [SHADOW], OURS)
                places.append(Place(model_id, skill, standing, lacks.height))
    return sorted(places, key=lambda place: place.order)


def _beside_service(store: Store, model_id: str) -> pl.DataFrame:
    """The real live rows from the shadow's first on, with its probabilities where it gave them."""
    own = read_verified(store.shadow(model_id)).filter(mode="live")
    real = own
    if own.height:
        real = read_verified(store, min(own["issue_time"]), automatic=False)
    asked = DAILY | pl.col("issue_time").is_in(own["issue_time"].implode())
    real = real.filter(asked, pl.col("model_id") != model_id, mode="live")
    given = own.select(*_ROW, pl.col(PROBABILITIES).name.prefix(f"{SHADOW}_"))
    return real.join(given, on=_ROW, how="left", nulls_equal=True)


def print_league(store: Store, flare_class: str = "M") -> None:
    """Nothing, if there are no shadows."""
    if not (roster := ROSTER.read(store)):
        return
    console.print_table(
        "\nShadows",
        ["Id", "Added", "Last run"],
        ([model_id, f"{s.added:%F}", _last_run(s)] for model_id, s in roster.items()),
    )
    if not (places := league(store, flare_class)):
        console.say("No shadow's forecast has been scored yet.")
        return
    console.print_table(
        f"\nLive league, {flare_class} or stronger: Brier skill on the rows that a shadow and the "
        "model in service both forecast, with 95% intervals",
        ["Scope", "Period", "Shadow", "Events", "Scored", "Lacks", "Skill", "In service", "Lead"],
        map(_line, places),
    )


def _last_run(shadow: Shadow) -> str | None:
    if shadow.last_run is None:
        return None
    return f"{shadow.last_run:%F %H:%M}" + (f", FAILED: {shadow.failure}" if shadow.failure else "")


def _line(place: Place) -> list[object]:
    standing, skill = place.standing, place.skill
    line = [
        SCOPE_NAMES[skill.scope],
        skill.period,
        place.model_id,
        standing.events,
        standing.forecasts,
    ]
    if not standing.brier_skill:
        return [*line, place.lacks, TOO_FEW]
    scores = (standing.brier_skill[method].text() for method in (SHADOW, OURS))
    return [*line, place.lacks, *scores, standing.lead_text(SHADOW)]
