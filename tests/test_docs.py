"""The docs lead nowhere that is gone, and show no command or setting that does not exist."""

import re
from pathlib import Path

import pytest
import typer

from flarepipe.cli import app
from flarepipe.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
OPTION = re.compile(r"(?<!\S)--[a-z][a-z-]*")
PROGRAM = typer.main.get_command(app)
SETTINGS = {f"FLAREPIPE_{name.upper()}" for name in Settings.model_fields}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def linked(page):
    """The file and the anchor of each relative link."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


def snippets(page):
    """Each line of shell without its comment, and each span of code in the prose."""
    for language, block in FENCE.findall(page.read_text("utf-8")):
        if language == "sh":
            yield from (line.partition(" #")[0] for line in block.splitlines())
    yield from re.findall(r"`([^`]+)`", prose(page))


def subcommands(command):
    return getattr(command, "commands", {})


def options(command):
    return {name for p in command.params for name in (*p.opts, *p.secondary_opts)} | {"--help"}


def options_anywhere(command):
    return options(command).union(*map(options_anywhere, subcommands(command).values()))


def unknown_words(snippet):
    """Of a command with or without its leading `flarepipe`, or of an option that stands alone."""
    words = re.sub(r"^([A-Z_]+=\S+ )+", "", snippet).split()
    if words[:1] == ["flarepipe"]:
        words.pop(0)
    elif snippet.startswith("--"):
        return set(OPTION.findall(snippet)) - options_anywhere(PROGRAM)
    elif not words or words[0] not in subcommands(PROGRAM) or words[0] == "import":
        return set()
    command = PROGRAM
    while subcommands(command) and words and not words[0].startswith("-"):
        if (name := words.pop(0)) not in subcommands(command):
            return {name}
        command = subcommands(command)[name]
    return set(OPTION.findall(snippet)) - options(command)


@each_page
def test_links_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in linked(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


@each_page
def test_commands_and_options_exist(page):
    assert not {snippet: words for snippet in snippets(page) if (words := unknown_words(snippet))}


@pytest.mark.parametrize(
    "snippet",
    [
        "flarepipe trian",
        "FLAREPIPE_HOME=x flarepipe models shadow drop ID",
        "flarepipe train --nrt",
        "backtest --promote",
        "--no-such-option 3",
    ],
)
def test_a_wrong_command_would_be_found(snippet):
    assert unknown_words(snippet)


def test_the_docs_show_every_setting_and_no_other():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    assert set(re.findall(r"FLAREPIPE_[A-Z_]+", text)) - {"FLAREPIPE_TEST_ARCHIVE"} == SETTINGS


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {path for path, _ in linked(PAGES[0])}
