from pathlib import Path

import yaml
from typer.testing import CliRunner

import flarepipe
from flarepipe.cli import app


def test_the_command_and_the_citation_give_the_version_of_the_code():
    citation = yaml.safe_load((Path(__file__).parents[1] / "CITATION.cff").read_text())
    assert citation["version"] == flarepipe.__version__
    assert CliRunner().invoke(app, "--version").stdout == f"flarepipe {flarepipe.__version__}\n"
