"""Commands that run flows and report health."""

import typer

app = typer.Typer()
