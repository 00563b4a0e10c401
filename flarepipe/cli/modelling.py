"""Commands for datasets, models and forecasts."""

import typer

app = typer.Typer()
