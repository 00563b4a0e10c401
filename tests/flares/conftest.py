import pytest

from flarepipe.flares.catalogue import load_catalogue
from flarepipe.flares.importing import import_flares
from flarepipe.flares.lists import ListOptions


@pytest.fixture
def load_list(store, tmp_path):
    """Imports lines as a flare list, and returns the catalogue on the modern scale."""

    def load(*lines, file="list.csv", header="start,peak,end,class,region", into=store, **options):
        (tmp_path / file).write_text("\n".join([header, *lines, ""]))
        load.result = import_flares(into, [tmp_path / file], ListOptions(**options))
        return load_catalogue(into, "modern")

    return load


@pytest.fixture
def report_text():
    def write(*lines, day="2014 03 05", created="2014 Mar 08 0357"):
        head = [f":Product: {day.replace(' ', '')}events.txt", f":Created: {created} UT"]
        return "\n".join([*head, f":Date: {day}", "#", *(lines or ["NO EVENT REPORTS."]), ""])

    return write
