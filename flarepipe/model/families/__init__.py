"""The model families, by name."""

from flarepipe.errors import InputError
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
    if name not in FAMILIES:
        raise InputError(f"No model family is named {name!r}: use one of {', '.join(FAMILIES)}.")
    return FAMILIES[name]
