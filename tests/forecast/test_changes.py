"""Why the bundled model's forecast moved from ``T0`` to an hour later."""

import pytest

from flarepipe.forecast.archive import read_explanation
from flarepipe.forecast.explanation import Cause
from flarepipe.forecast.issue import issue_forecast
from flarepipe.settings import Settings
from flarepipe.sharp.records import write_records
from tests.making import T0, add_bulletins, add_flares, hours, patch

STEADY = [(-hour, "C3.0", 13600) for hour in range(3, 2000, 8)]


def stores(*patches):
    return lambda store: [write_records(store, "nrt", each) for each in patches]


@pytest.mark.parametrize(
    ("event", "cause", "sign"),
    [
        (lambda store: None, Cause.TIME, -1),
        (lambda store: add_flares(store, [*STEADY, (0.5, "X1.0", 13600)]), Cause.FLARES, 1),
        (lambda store: add_flares(store, [*STEADY, (-5, "X1.0", None)]), Cause.FLARES, 1),
        (lambda store: add_bulletins(store, -1, -1, flux=190, p_m=0.8), Cause.SWPC, 1),
        (stores(patch(1, -1.8, 0, size=12)), Cause.MAGNETIC, 1),
        (stores(patch(1, -1.8, 0, size=6, longitude=89.0)), Cause.REGIONS, -1),
    ],
    ids=["nothing", "flare", "flare listed late", "bulletin late", "growth", "setting"],
)
def test_the_parts_add_up_and_the_largest_is_the_cause(store, event, cause, sign):
    add_flares(store, STEADY)
    add_bulletins(store, -30, -1)
    write_records(store, "nrt", patch(1, -60, 0, size=6))
    first = issue_forecast(store, Settings(), T0)
    assert read_explanation(store, first).change is None
    event(store)
    second = issue_forecast(store, Settings(), hours(1))
    change = read_explanation(store, second).change
    assert change.since == T0
    for letter in "cmx":
        before, after = (f.filter(horizon_hours=24)[f"p_{letter}"][0] for f in (first, second))
        assert change.before[letter] == before
        assert sum(change.parts[letter].values()) == pytest.approx(after - before, abs=1e-9)
    parts = change.parts["m"]
    assert max(parts, key=lambda each: abs(parts[each])) == cause
    assert sign * parts[cause] > 0


def test_an_outage_is_not_called_a_change_of_the_field(store):
    add_flares(store, STEADY)
    write_records(store, "nrt", patch(1, -60, -5, size=6))
    issue_forecast(store, Settings(), T0)
    parts = read_explanation(store, issue_forecast(store, Settings(), hours(2))).change.parts["m"]
    assert abs(parts[Cause.DATA]) > 10 * abs(parts.get(Cause.MAGNETIC, 0))


def test_the_forecast_without_swpcs_is_kept_beside_it(store):
    add_flares(store, STEADY)
    add_bulletins(store, -30, -1, p_m=0.9)
    forecast = issue_forecast(store, Settings(), T0).filter(scope="full_disk")
    without = read_explanation(store, forecast).without_swpc
    assert list(without) == [6, 12, 24, 48, 72]
    assert all(without[hours][1] < p for hours, p in forecast.select("horizon_hours", "p_m").rows())
