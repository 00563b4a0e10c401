"""A model that a release stored must give the same forecasts in every later one.

Its weights mean nothing without the code that makes their inputs. If this fails, keep that code for
such models or migrate them, under a new store format; do not change the numbers.
"""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

from flarepipe.forecast.issue import compute_forecast
from flarepipe.frames import conform
from flarepipe.model.card import Card
from flarepipe.sharp.records import SCHEMA, write_records
from tests.making import T0, add_flares, hours

RELEASED = Path(__file__).with_name("format-1-model")


def test_a_model_of_format_1_forecasts_as_it_did(store):
    card = Card.model_validate_json((RELEASED / "card.json").read_bytes())
    shutil.copytree(RELEASED, store.model(card.id).location())
    time = pl.datetime_range(hours(-20), T0, "12m", eager=True)
    growth = np.linspace(0.8, 1.2, len(time))
    patches = (
        pl.DataFrame(
            {"harpnum": harpnum, "time": time, "noaa_ars": [numbers] * len(time)}
            | {
                name: share * high * growth ** (index % 3 - 0.5)
                for index, (name, (_, high)) in enumerate(card.ranges.items())
            }
        )
        for harpnum, numbers, share in ((1, [13600], 0.6), (2, [], 0.4))
    )
    write_records(store, "nrt", pl.concat(conform(patch, SCHEMA) for patch in patches))
    flares = [(-hour, "C5.0" if hour % 4 else "M1.5", 13600) for hour in range(3, 90, 5)]
    add_flares(store, [*flares, (-9, "C2.0", 13601)])

    forecast = compute_forecast(store, card, T0).filter(horizon_hours=24)
    found = forecast.sort("scope", "harpnum").select("p_c", "p_m", "p_x").to_numpy()
    expected = [
        [0.969, 0.4422, 0.05784],  # the full disk
        [0.2911, 0.02189, 0.00146],  # a region known only by its flares
        [0.8178, 0.3084, 0.036],  # a numbered patch
        [0.6953, 0.23, 0.03278],  # one without a number, and so without a history
    ]
    np.testing.assert_allclose(found, expected, rtol=2e-3)
