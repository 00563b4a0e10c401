"""What the page says of the track record."""

import re
from datetime import timedelta
from pathlib import Path

import polars as pl

from flarepipe import times
from flarepipe.flares.importing import import_flares
from flarepipe.forecast.archive import keep_forecast, latest_forecast
from flarepipe.site import publish
from flarepipe.verification import verify

START, DAY = times.as_utc("2017-07-01"), timedelta(days=1)


def words(page, part):
    found = re.search(rf'id="{part}">(.*?)</(dd|article)>', page, re.DOTALL)[1]
    return " ".join(re.sub("<[^>]+>", " ", found).split())


def test_the_verdict_has_its_interval_and_big_flares_their_known_class(
    store, settings, scenes, tmp_path
):
    """Every other day has an M flare and a forecast of 90%. One of 10% has the X9.3."""
    classes = ["M1.0" if day % 2 == 0 else "C1.0" for day in range(71)]
    classes[66], classes[67] = "M4.0", "X9.3"
    lines = [
        f"{START + day * DAY + DAY * part / 6:%F %H:%M},{name if part == 3 else 'C1.0'},12673"
        for day, name in enumerate(classes)
        for part in range(6)
    ]
    (path := tmp_path / "flares.csv").write_text("\n".join(["peak,goes_class,noaa_ar", *lines]))
    import_flares(store, [path])
    model = latest_forecast(scenes["blank"][0]).filter(horizon_hours=24)
    for day in range(69):
        shift = START + day * DAY - model["issue_time"][0]
        forecast = model.with_columns(
            pl.col(pl.Datetime) + shift, mode=pl.lit("hindcast"), p_m=0.9 - day % 2 * 0.8, p_x=0.02
        )
        keep_forecast(store, forecast)
    verify(store, settings)
    page = Path(publish(store, settings)).read_text("utf-8")

    assert "Live: too few to tell" in words(page, "skill")
    number = r"\+\d\.\d\d"
    verdict = rf"better than climatology \(Brier skill {number}, 95% interval {number} to {number}"
    assert re.search(f"Hindcasts, M\\+: {verdict}, 68 forecasts", words(page, "skill"))
    record = words(page, "record-hindcast")
    assert "68 issued" in record and "only the last 60 days: 60 forecasts" in record
    assert "1 called, 1 missed" in record
    assert "X9.3 (X13.2 on today’s scale) 6 Sep 12:00, 12673 X 2% – missed" in record
    assert "M4.0 (M5.7 on today’s scale) 5 Sep 12:00, 12673 M+ 90% – called" in record
    assert "it forecast classes on the old flux scale then" in record
    assert "strongest X9.3 (X13.2 on today’s scale) from 12673" in words(page, "last-day")
