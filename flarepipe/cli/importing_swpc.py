"""The command that loads SWPC's forecasts."""

from flarepipe.cli.common import open_store
from flarepipe.cli.importing import Files, commands

_MOST_DAYS_NAMED = 10


@commands.command()
def swpc(files: Files) -> None:
    """Load SWPC's forecasts and the 10.7 cm radio flux.

    Takes RSGA bulletins (loose, joined or in a tar file), solar_probabilities.json,
    f107_cm_flux.json, and tables of the day forecast (date) with p_m and perhaps p_c and p_x.
    A file may have up to 100 MB.
    """
    from flarepipe.console import say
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
