"""The model families by name: our own, and those that other packages offer."""

from flarepipe.errors import InputError
from flarepipe.model import plugins
from flarepipe.model.families.checked import checked
from flarepipe.model.families.gcn_lstm import PaperNetwork, ServiceNetwork
from flarepipe.model.families.logistic import Logistic, LogisticWithHistory
from flarepipe.model.family import Family

FAMILIES: dict[str, type[Family]] = {
    "service": ServiceNetwork,
    "paper": PaperNetwork,
    "logistic": Logistic,
    "logistic_history": LogisticWithHistory,
}


def family_named(name: str) -> type[Family]:
    if name in FAMILIES:
        return FAMILIES[name]
    if (plugin := plugins.find_plugin(name)) is None:
        names = ", ".join(dict.fromkeys([*FAMILIES, *plugins.offered_names()]))
        raise InputError(f"No model family is named {name!r}: use one of {names}.")
    family = f"The family {name!r} of {plugins.package_of(plugin)}"
    try:
        kind = plugin.load()
    except Exception as error:  # importing runs another package's code
        raise InputError(f"{family} cannot be imported: {error!r}") from error
    if not (isinstance(kind, type) and issubclass(kind, Family)):
        raise InputError(f"{family} is no subclass of flarepipe.Family.")
    if lacking := sorted(kind.__abstractmethods__):
        raise InputError(f"{family} lacks the method {' and '.join(lacking)}.")
    return checked(kind)


def origin_of(name: str) -> tuple[str | None, list[str]]:
    """The package that offers a family, and its source code. None and none for one of ours."""
    if name in FAMILIES or (plugin := plugins.find_plugin(name)) is None:
        return None, []
    sources = [path.read_text("latin-1") for path in plugins.source_files(plugin)]
    return plugins.package_of(plugin), sources
