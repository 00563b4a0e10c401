import re
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from flarepipe.flares.classes import class_name
from flarepipe.flares.importing import import_flares
from flarepipe.forecast.issue import issue_forecast
from flarepipe.forecast.table import reasons
from flarepipe.inputs.status import Status
from flarepipe.sharp.records import write_records
from flarepipe.site import charts, publish, wording
from tests.making import T0, add_flares, patch

# Linear RGB as dichromats see it (Machado, Oliveira and Fernandes 2009, severity 1).
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("vision", VISIONS)
@pytest.mark.parametrize(
    "scale", [[f"risk-{n}" for n in range(5)], ["outcome-none", "outcome-M", "outcome-X"]]
)
def test_each_step_of_a_colour_scale_stands_out_more_to_every_reader(scale, vision, theme):
    style = (files("flarepipe.site") / "templates" / "colours.css").read_text("utf-8")
    colours = [re.findall(rf"--{name}: #(\w+)", style)[theme == "dark"] for name in scale]
    colours = colours[::-1] if theme == "dark" else colours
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
    assert class_name(flux) == name


def test_lines_break_where_nothing_was_measured_or_issued():
    hour = timedelta(hours=1)
    axis = charts.TimeAxis(T0, T0 + 100 * hour)
    flux = [(T0 + n * hour, 1e-5) for n in (0, 1, 3)]
    assert charts.flux_path(axis, flux, hour) == "M0,40.0h0L0,40.0 1,40.0M3,40.0h0L3,40.0"
    issues = [
        {"issue_time": T0 + n * hour, "valid_end": T0 + (n + 24) * hour, "p_m": p}
        for n, p in [(-2, 0.1), (5, 0.2), (40, None), (90, 0.5)]
    ]
    assert charts.standing_path(axis, issues, "p_m") == "M0,90.0H5L5,80.0H29M90,50.0H100"


def test_a_flare_is_named_as_it_was_reported():
    assert wording.flare_name(9.3e-4 / 0.7, "X9.3") == "X9.3 (X13.2 on today’s scale)"
    assert [wording.flare_name(1e-3, "X10"), wording.flare_name(1e-6, "C")] == ["X10", "C"]


def test_every_status_has_words():
    assert reasons(Status.OK) == ""
    assert all(" " in reasons(status) for status in Status if status != Status.OK)


def test_a_region_without_a_position_takes_its_flares_or_says_why_it_is_not_drawn(
    store, settings, tmp_path
):
    patches = [patch(n, -40, 0, numbers=[12000 + n], latitude=None, longitude=None) for n in (1, 2)]
    write_records(store, "nrt", pl.concat(patches))
    path = tmp_path / "flares.csv"
    path.write_text(f"peak,goes_class,noaa_ar,position\n{T0 - timedelta(days=2)},M1.0,12001,S10E50")
    import_flares(store, [path])
    issue_forecast(store, settings, T0)
    page = Path(publish(store, settings)).read_text("utf-8")
    assert '<circle data-region="12001"' in page and "S10E23" in page
    unplaced = re.search('Not drawn, as (.*?): <a class="nowrap" href="#region-(.....)', page)
    assert unplaced.groups() == (
        "neither the magnetic records nor a flare report gives a position",
        "12002",
    )


def test_the_hindcast_of_a_long_outage_says_when_it_began(store, settings, tmp_path):
    before, after = patch(1, -1000, -960), patch(2, 100, 140)
    write_records(store, "definitive", pl.concat([before, after]))
    peaks = (f"{T0 - n * timedelta(hours=5)},C2.0,12001" for n in range(50))
    (path := tmp_path / "flares.csv").write_text("\n".join(["peak,goes_class,noaa_ar", *peaks]))
    import_flares(store, [path])
    issue_forecast(store, settings, T0)
    since = f"from JSOC since {before['time'].max():%F %H:%M} UTC (40 days before issue)"
    assert since in Path(publish(store, settings)).read_text("utf-8")


def test_only_small_patches_without_a_forecast_are_folded_away(store, settings):
    young = patch(2, -6, 0, numbers=[], size=8), patch(3, -6, 0, numbers=[], size=0.05)
    write_records(store, "nrt", pl.concat([patch(1, -40, 0, size=30), *young]))
    assert issue_forecast(store, settings, T0).filter(harpnum=2)["p_m"].is_null().all()
    shown, _, folded = Path(publish(store, settings)).read_text().partition("<summary>Small")
    assert '<tr data-region="HARP 2"' in shown and ">HARP 2</text>" in shown
    assert '<tr data-region="HARP 3"' in folded and ">HARP 3</text>" not in shown


@pytest.mark.parametrize(("covered_until", "said"), [(-1, False), (-9, True)])
def test_the_last_days_flares_say_where_the_lists_stop(store, settings, covered_until, said):
    add_flares(
        store, [(-hour, "C2.0", 13600) for hour in range(10, 900, 5)], covered=(-900, covered_until)
    )
    issue_forecast(store, settings, T0)
    publish(store, settings)
    bulletin = " ".join(store.site.read("latest.txt", bytes).decode().split())
    assert ("Flares after 29 Feb 15:00 UTC may be missing." in bulletin) == said
