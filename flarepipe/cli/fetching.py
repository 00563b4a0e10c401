"""Commands that fetch from outside services."""

import typer

app = typer.Typer()
