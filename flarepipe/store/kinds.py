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
_MOVE_OUT = f"{_RESTORE}. Or move it out of the store"
_FETCH_AGAIN = f"{_MOVE_OUT}, and fetch or import that month again."
_REBUILT = "The next run of its stage rebuilds it."

#: Remedies, by regular expressions for the folder's key and for the file's name. Forecasts or
#: fetches stop while one of these files is damaged,
_NEEDED = {
    ("", r"store\.json"): 'Replace its content with {"format": 2}, or in the store of a demo with '
    '{"format": 2, "synthetic": true}.',
    ("sharp/(nrt|definitive)", _MONTHLY): _FETCH_AGAIN,
    ("swpc_regions", _MONTHLY): f"{_MOVE_OUT}; SWPC serves only its last 30 days again.",
    ("xrays", _MONTHLY): f"{_MOVE_OUT}; SWPC serves only its last 7 days again.",
    ("forecasts", r".*\.parquet"): f"{_RESTORE}: an issued forecast cannot be made again. Without "
    "a backup, move it out of the store, and the track record goes on without it.",
    ("site", r"latest\.(json|parquet|csv|txt)"): "Run `flarepipe publish`.",
    ("site", r"scoreboard\.json|index\.html"): "Run `flarepipe publish`.",
    ("state/flares/sources", rf"{MONTH}\.json"): f"{_MOVE_OUT}, but leave flares/ as it is: the "
    "next fetch takes the month's flares back from there. Then fetch or import that month again.",
}
#: and go on without one of these.
_DISPENSABLE = {
    (f"sharp_own/(nrt|definitive)/{NAME}", _MONTHLY): f"{_MOVE_OUT}, and import that month again.",
    ("flares", _MONTHLY): "Any `flarepipe fetch` or `flarepipe run` rebuilds it.",
    ("swpc_region_classes", _MONTHLY): f"{_RESTORE}. Or the next fetch writes it again with "
    "SWPC's last 30 days.",
    ("swpc_forecasts", _MONTHLY): _FETCH_AGAIN,
    ("explanations", r"[\w-]+\.json\.gz"): f"{_RESTORE}, or its page lacks the details.",
    ("verification", _MONTHLY): "`flarepipe verify` rebuilds it.",
    ("verification/updates", _MONTHLY): "`flarepipe verify` rebuilds it.",
    ("site", r"[\w-]+\.html|archive\.parquet"): "Run `flarepipe publish --all`.",
    (f"datasets/{NAME}", rf"{_MONTHLY}|{PART}|datasheet\.(json|md)"): "Delete it, and repeat the "
    "`flarepipe dataset` or `flarepipe import` that made the dataset, with the same options.",
    (f"models/{NAME}", r"card\.(json|md)|\w+\.safetensors"): f"{_RESTORE}. Or see that another "
    "model is in service (`flarepipe models promote ID`), and then move this one's folder out of "
    "the store. The next forecast mends the bundled model's copy by itself.",
    ("models", r"service-copy\.json"): "The next forecast writes it again.",
    ("state/models", r"service\.json"): "The next forecast restores it from "
    "models/service-copy.json.",
    ("state/shadows", r"roster\.json"): "Delete it, and add each shadow again with "
    "`flarepipe models shadow add ID`.",
    (rf"shadows/{NAME}/(forecasts|verification|state/\w+)", r".*\.(parquet|json)"): "Delete it. "
    "If it is a forecast, the league goes on without it.",
    (f"state/datasets/{NAME}", r"settings\.json"): "Delete it, and run `flarepipe dataset` with "
    "the options that the dataset had.",
    ("state/(clock|flares|site)", r"\w+\.json"): _REBUILT,
    ("state/(alerts|live|watch)", r"[a-z]+\.json"): _REBUILT,
    ("state/swpc", r"[\w-]+\.json"): _REBUILT,
    ("state/forecasts", r"census\.json"): _REBUILT,
    (f"state/(fetched/{NAME}|swpc-regions)", rf"{MONTH}\.json"): _REBUILT,
    (f"state/(verification|datasets/{NAME})", r"months\.json"): _REBUILT,
    ("state/verification", r"sums\.parquet"): _REBUILT,
    ("state/training", r"[\w-]+\.safetensors"): _REBUILT,
}


@dataclass(frozen=True)
class Kind:
    folder: str
    name: str
    remedy: str
    dispensable: bool


KINDS = [Kind(*at, remedy, at in _DISPENSABLE) for at, remedy in (_NEEDED | _DISPENSABLE).items()]


def kinds_in(folder: str) -> list[Kind]:
    return [kind for kind in KINDS if re.fullmatch(kind.folder, folder)]


def remedy(folder: str, name: str) -> str:
    remedies = (kind.remedy for kind in kinds_in(folder) if re.fullmatch(kind.name, name))
    return next(remedies, f"{_RESTORE}. Or move it away, and repeat what wrote it.")
