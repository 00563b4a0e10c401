"""Commands that load the user's own files."""

import typer

app = typer.Typer()
