"""Commands that load the user's own files."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from flarepipe.cli.common import SERIES_OF_FLAG, names_in, open_store, time_option
from flarepipe.console import print_table, say
from flarepipe.errors import InputError

if TYPE_CHECKING:
    from flarepipe.tables import Tally

app = typer.Typer()
commands = typer.Typer(help="Load files that you already have.", no_args_is_help=True)

_MOST_DAYS_NAMED = 10
app.add_typer(commands, name="import")

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", show_default=False)]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=NAME", help="Read a field from the column of this name. Repeatable."
    ),
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    typer.Option(help="How to read a date such as 01/02/2014, where the file does not show it."),
]


@commands.command()
def flares(
    files: Files,
    column: Columns = None,
    date_order: DateOrder = None,
    scale: Annotated[
        Literal["as-reported", "modern"] | None,
        typer.Option(help="'modern' if old classes in the list were rescaled already."),
    ] = None,
    start: Annotated[
        datetime | None, time_option("The list is complete from here. Default: its first day.")
    ] = None,
    end: Annotated[
        datetime | None, time_option("...until here, excluded. Default: the end of its last day.")
    ] = None,
    min_class: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="...from this class up. Default: its weakest."),
    ] = None,
    selection: Annotated[
        bool | None,
        typer.Option(
            "--selection/--complete",
            help="A selection holds only some flares, and covers no time. "
            "Default: complete, unless it is DONKI's or plainly lacks flares.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(help="A list revises an earlier one of this name. Default: its path."),
    ] = None,
) -> None:
    """Load flare lists, NGDC's XRS reports and SWPC's event reports (loose or in a tar file).

    A list may be CSV or other text, Parquet, Excel, JSON or ECSV.
    A file may have up to 200 MB, and a list up to 300,000 rows.
    """
    from flarepipe.flares.catalogue import untrusted_months
    from flarepipe.flares.importing import import_flares
    from flarepipe.flares.lists import ListOptions

    options = ListOptions(
        columns=_mapping(column),
        date_order=date_order,
        scale=scale,
        start=start,
        end=end,
        min_class=min_class,
        complete=None if selection is None else not selection,
        name=name,
    )
    store, settings = open_store()
    result = import_flares(store, files, options)
    outcome = f"{result.new:,} new flares, {result.merged:,} merged with a flare already listed"
    if result.replaced:
        outcome += f", {result.replaced:,} rows of an earlier revision replaced"
    _report(result.files, outcome)
    if months := untrusted_months(store, settings.flux_scale):
        say(f"Too few flares have a region to give labels in {', '.join(months)}.")


@commands.command()
def sharp(
    files: Files,
    nrt: Annotated[
        bool | None,
        typer.Option(
            "--nrt/--definitive",
            help="The series they are from. Default: as the records' names say, or definitive.",
        ),
    ] = None,
    column: Columns = None,
    date_order: DateOrder = None,
    harp_from_name: Annotated[
        bool,
        typer.Option("--harp-from-name", help="Each file is named by its HARP, as in 377.csv."),
    ] = False,
    parameter: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Keep this column as a parameter of your own. Repeatable. "
            "Default: every further column of numbers, if there are at most 20.",
        ),
    ] = None,
) -> None:
    """Load SHARP records from CSV or other text, Parquet, Excel, JSON or ECSV.

    A file may have up to 50 million rows and 20 GB; Excel, JSON and ECSV up to 200 MB unpacked.
    """
    from flarepipe.flares.refresh import refresh_catalogue
    from flarepipe.sharp.importing import import_sharp

    store, _ = open_store()
    result = import_sharp(
        store,
        files,
        SERIES_OF_FLAG[nrt],
        columns=_mapping(column),
        date_order=date_order,
        harp_from_name=harp_from_name,
        parameters=parameter or (),
    )
    refresh_catalogue(store)  # flares are matched to HARPs by position
    _report(
        result.files,
        f"{result.stored:,} new or changed {' and '.join(result.series)} records, "
        f"{result.merged:,} merged with a record already held",
    )
    if own := ", ".join(f"{name} ({count:,} values)" for name, count in result.own.items()):
        say(f"Your own parameters, for `flarepipe dataset --parameters default,NAME`: {own}.")


def _mapping(pairs: list[str] | None) -> dict[str, str]:
    mapping = {}
    for pair in pairs or ():
        field, _, column = pair.partition("=")
        if not (field.strip() and column.strip()):
            raise InputError(f"--column takes FIELD=NAME, not {pair!r}.")
        mapping[field.strip().lower()] = column
    return mapping


def _report(tallies: list["Tally"], outcome: str) -> None:

    for tally in tallies:
        say(f"{tally.name}: {tally.read:,} rows read")
        for line in (*tally.reasons(), *tally.notes):
            say(f"  {line}")
    read = sum(tally.read for tally in tallies)
    rejected = sum(tally.rejected.total() for tally in tallies)
    say(f"Read {read:,} rows: {outcome}, {rejected:,} rejected.")


@commands.command()
def swpc(files: Files) -> None:
    """Load SWPC's forecasts and the 10.7 cm radio flux.

    Takes RSGA bulletins (loose, joined or in a tar file), solar_probabilities.json,
    f107_cm_flux.json, and tables of the day forecast (date) with p_m and perhaps p_c and p_x.
    A file may have up to 100 MB.
    """
    from flarepipe.swpc.importing import import_swpc

    result = import_swpc(open_store()[0], files)
    for tally in result.files:
        for note in tally.notes:
            say(f"{tally.name}: {note}")
    read = sum(tally.read for tally in result.files)
    say(f"Read {read:,} bulletins: {result.stored:,} days are new or changed.")
    if result.doubtful:
        days = ", ".join(f"{issued:%F}" for issued in result.doubtful[:_MOST_DAYS_NAMED])
        more = " and others" * (len(result.doubtful) > _MOST_DAYS_NAMED)
        say(f"A value that cannot be true is read as missing on {days}{more}.")


@commands.command("swan-sf")
def swan_sf(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", show_default=False)],
    name: Annotated[str, typer.Option(help="The dataset's folder under datasets/.")] = "swan-sf",
    classes: Annotated[
        str | None, typer.Option(help="For .npz labels 0, 1, ...: their classes, as X,M,BC,Q.")
    ] = None,
    horizon_hours: Annotated[
        int | None,
        typer.Option(min=1, max=240, help="What the labels cover. Default: 24, or 12 for .npz."),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an earlier import of this name.")
    ] = False,
) -> None:
    """Load SWAN-SF instances (folders, tar files) or .npz arrays as a dataset.

    A dataset may have up to 2 million instances, an instance file 1 MB, and an array 20 GB.
    """
    from flarepipe.dataset.sheet import LABELS
    from flarepipe.swan.importing import import_instances

    store, _ = open_store()
    sheet, notes = import_instances(
        store,
        paths,
        name,
        classes=names_in(classes),
        horizon_hours=horizon_hours,
        replace=replace,
    )
    title = f"{sheet.windows:,} instances in {store.dataset(name).location()}"
    rows = ([hours, year or None, *counts] for hours, year, *counts in sheet.label_rows())
    print_table(title, ["Horizon", "Year", *LABELS], rows)
    for line in notes:
        say(line)
