"""Issuing live forecasts from a replay, without the flows."""

from contextlib import suppress
from datetime import timedelta

from flarepipe.errors import SourceError
from flarepipe.flares.fetch import fetch_flares
from flarepipe.forecast.issue import issue_forecast
from flarepipe.model import registry
from flarepipe.shadows.roster import add_shadow
from flarepipe.sharp.fetch import fetch_recent
from flarepipe.swpc.regions import fetch_swpc_regions


def fetch_and_issue(store, replay):
    """The forecast for the replay's present, from whichever services answer."""
    settings = replay.settings(flux_scale="modern", request_attempts=1)
    with suppress(SourceError):
        fetch_recent(store, settings, replay.now - timedelta(days=1), replay.now)
    with suppress(SourceError):
        fetch_swpc_regions(store, settings)
    fetch_flares(store, settings, replay.now - timedelta(days=7), replay.now)
    return issue_forecast(store, settings, replay.now)


def add_shadow_copy(store, model_id):
    """The bundled model under another id, as a shadow."""
    bundled = registry.bundled_card()
    weights = {registry.WEIGHTS: registry.read_weights(store, bundled, registry.WEIGHTS, bytes)}
    registry.register(store, bundled.model_copy(update={"id": model_id}), weights)
    add_shadow(store, model_id, "modern")
