"""The kinds of file that the store holds, and what to do when one is damaged."""

import re
from dataclasses import dataclass

MONTH = r"(19|2[0-9])[0-9]{2}-(0[1-9]|1[0-2])"
#: The name of a dataset, a model or a lock.
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
#: A file of an imported dataset.
PART = r"part-[0-9]{5}\.parquet"
_MONTHLY = rf"{MONTH}\.parquet"
_RESTORE = "Restore it from a backup"


@dataclass(frozen=True)
class Kind:
    #: Regular expressions for the folder's key and for the file's name.
    folder: str
    name: str
    remedy: str
    #: Whether forecasts and fetches go on while such a file is damaged.
    dispensable: bool = False


KINDS = (
    Kind(
        "",
        r"store\.json",
        'Replace its content with {"format": 2}, or in the store of a demo with '
        '{"format": 2, "synthetic": true}.',
    ),
    Kind(
        "sharp/(nrt|definitive)",
        _MONTHLY,
        f"{_RESTORE}. Or move it out of the store, and fetch or import that month again.",
    ),
    Kind(
        f"sharp_own/(nrt|definitive)/{NAME}",
        _MONTHLY,
        f"{_RESTORE}. Or move it out of the store, and import that month again.",
        True,
    ),
    Kind("flares", _MONTHLY, "Any `flarepipe fetch` or `flarepipe run` rebuilds it.", True),
    Kind(
        "swpc_regions",
        _MONTHLY,
        f"{_RESTORE}. Or move it out of the store; SWPC serves only its last 30 days again.",
    ),
    Kind(
        "swpc_region_classes",
        _MONTHLY,
        f"{_RESTORE}. Or the next fetch writes it again with SWPC's last 30 days.",
        True,
    ),
    Kind(
        "swpc_forecasts",
        _MONTHLY,
        f"{_RESTORE}. Or move it out of the store, and fetch or import that month again.",
        True,
    ),
    Kind(
        "xrays",
        _MONTHLY,
        f"{_RESTORE}. Or move it out of the store; SWPC serves only its last 7 days again.",
    ),
    Kind(
        "forecasts",
        r".*\.parquet",
        f"{_RESTORE}: an issued forecast cannot be made again. Without a backup, move it out of "
        "the store, and the track record goes on without it.",
    ),
    Kind("explanations", r"[\w-]+\.json\.gz", f"{_RESTORE}, or its page lacks the details.", True),
    Kind("verification", _MONTHLY, "`flarepipe verify` rebuilds it.", True),
    Kind("verification/updates", _MONTHLY, "`flarepipe verify` rebuilds it.", True),
    Kind(
        "site",
        r"latest\.(json|parquet|csv|txt)|scoreboard\.json|index\.html",
        "Run `flarepipe publish`.",
    ),
    Kind("site", r"[\w-]+\.html|archive\.parquet", "Run `flarepipe publish --all`.", True),
    Kind(
        f"datasets/{NAME}",
        rf"{_MONTHLY}|{PART}|datasheet\.(json|md)",
        "Delete it, and repeat the `flarepipe dataset` or `flarepipe import` that made the "
        "dataset, with the same options.",
        True,
    ),
    Kind(
        f"models/{NAME}",
        r"card\.(json|md)|\w+\.safetensors",
        f"{_RESTORE}. Or see that another model is in service (`flarepipe models promote ID`), "
        "and then move this one's folder out of the store. The next forecast mends the bundled "
        "model's copy by itself.",
        True,
    ),
    Kind("models", r"service-copy\.json", "The next forecast writes it again.", True),
    Kind(
        "state/models",
        r"service\.json",
        "The next forecast restores it from models/service-copy.json.",
        True,
    ),
    Kind(
        "state/shadows",
        r"roster\.json",
        "Delete it, and add each shadow again with `flarepipe models shadow add ID`.",
        True,
    ),
    Kind(
        f"shadows/{NAME}/(forecasts|verification|state/\\w+)",
        r".*\.(parquet|json)",
        "Delete it. If it is a forecast, the league goes on without it.",
        True,
    ),
    Kind(
        "state/flares/sources",
        rf"{MONTH}\.json",
        f"{_RESTORE}. Or move it out of the store, but leave flares/ as it is: the next fetch "
        "takes the month's flares back from there. Then fetch or import that month again.",
    ),
    Kind(
        f"state/datasets/{NAME}",
        r"settings\.json",
        "Delete it, and run `flarepipe dataset` with the options that the dataset had.",
        True,
    ),
    *(
        Kind(f"state/{topic}", name, "The next run of its stage rebuilds it.", True)
        for topic, name in (
            ("(flares|site)", r"\w+\.json"),
            ("clock", r"\w+\.json"),
            ("alerts|state/live|state/watch", r"[a-z]+\.json"),
            ("swpc", r"[\w-]+\.json"),
            (f"fetched/{NAME}|state/swpc-regions", rf"{MONTH}\.json"),
            (f"verification|state/datasets/{NAME}", r"months\.json"),
            ("verification", r"sums\.parquet"),
            ("forecasts", r"census\.json"),
            ("training", r"[\w-]+\.safetensors"),
        )
    ),
)


def kind_of(folder: str, name: str) -> Kind | None:
    """The kind of a file, by its folder's key and its name. None if flarepipe writes no such."""
    return next((kind for kind in kinds_in(folder) if re.fullmatch(kind.name, name)), None)


def kinds_in(folder: str) -> list[Kind]:
    return [kind for kind in KINDS if re.fullmatch(kind.folder, folder)]


def remedy(folder: str, name: str) -> str:
    kind = kind_of(folder, name)
    return kind.remedy if kind else f"{_RESTORE}. Or move it away, and repeat what wrote it."
