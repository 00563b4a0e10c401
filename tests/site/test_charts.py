import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flarepipe.forecast.issue import issue_forecast
from flarepipe.forecast.table import reasons
from flarepipe.inputs.status import Status
from flarepipe.sharp.records import write_records
from flarepipe.site import charts, publish, wording
from tests.making import T0, patch

# Linear RGB as dichromats see it (Machado, Oliveira and Fernandes 2009, severity 1).
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize(
    "scale", [[f"risk-{n}" for n in range(5)], ["outcome-none", "outcome-M", "outcome-X"]]
)
def test_each_step_of_a_colour_scale_is_darker_to_every_reader(scale, vision):
    style = (files("flarepipe.site") / "templates" / "style.css").read_text("utf-8")
    colours = [re.search(rf"\.{name} {{ --fill: #(\w+)", style)[1] for name in scale]
    linear = (np.array([list(bytes.fromhex(colour)) for colour in colours]) / 255) ** 2.2
    luminance = (linear @ np.transpose(VISIONS[vision])).clip(0, 1) @ [0.2126, 0.7152, 0.0722]
    contrast = (luminance[:-1] + 0.05) / (luminance[1:] + 0.05)
    assert contrast.min() > 1.3


def test_a_region_behind_the_limb_does_not_come_back_onto_the_disk():
    assert charts.project(0, 120) == pytest.approx((charts.DISK_RADIUS, 0))


def test_the_colour_agrees_with_the_rounded_figure_and_unknown_is_not_low():
    assert [charts.risk_level(p) for p in (0, 0.0449, 0.0451, 1, None)] == [*"0014", "unknown"]


@pytest.mark.parametrize(
    ("flux", "name"), [(1e-6, "C1.0"), (9.97e-6, "C9.9"), (2.3e-5, "M2.3"), (1.2e-3, "X12.0")]
)
def test_classes_are_named_from_fluxes(flux, name):
    assert wording.goes_class(flux) == name


def test_every_status_has_words():
    assert reasons(Status.OK) == ""
    assert all(" " in reasons(status) for status in Status if status != Status.OK)


def test_only_small_patches_without_a_forecast_are_folded_away(store, settings):
    young = patch(2, -6, 0, numbers=[], size=8), patch(3, -6, 0, numbers=[], size=0.05)
    write_records(store, "nrt", pl.concat([patch(1, -40, 0, size=30), *young]))
    assert issue_forecast(store, settings, T0).filter(harpnum=2)["p_m"].is_null().all()
    shown, _, folded = Path(publish(store, settings)).read_text().partition("<summary>Small")
    assert '<tr data-region="HARP 2"' in shown and ">HARP 2</text>" in shown
    assert '<tr data-region="HARP 3"' in folded and ">HARP 3</text>" not in shown
