"""Reading instances from the arrays of an ``.npz`` file. Nothing is ever unpickled."""

import re
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from flarepipe import tables
from flarepipe.errors import InputError
from flarepipe.flares.classes import tidy_class
from flarepipe.swan.batch import BATCH_VALUES, FACTS, Batch, imported_spec

PAPER_HORIZON_HOURS = 12
MAX_INSTANCES = 2_000_000
MAX_ARRAY_BYTES = 20_000_000_000
MAX_PARAMETERS = 200
#: ROCKET's longest kernel has 11 steps.
MIN_STEPS, MAX_STEPS = 12, 600
_NAMES = {
    "values": ("x", "values", "data", "arr_0"),
    "labels": ("y", "labels", "arr_1"),
    **{name: (name,) for name in ("parameters", "harpnum", "obs_end", "partition")},
}
_QUIET = ("Q", "FQ", "NF")


def read_arrays(
    path: Path, classes: Sequence[str] | None, horizon_hours: int | None
) -> Iterator[Batch]:
    with tables.naming(path), TemporaryDirectory(prefix="flarepipe-") as folder:
        tables.check_file(path, MAX_ARRAY_BYTES)
        arrays = _map_arrays(path, Path(folder))
        values = arrays["values"]
        _check_shape(values, arrays.get("parameters"))
        parameters = _parameters(arrays.get("parameters"), values.shape[1])
        spec = imported_spec(parameters, values.shape[2], horizon_hours or PAPER_HORIZON_HOURS)
        facts = _facts(arrays, classes)
        size = BATCH_VALUES // values[0].size
        for start in range(0, len(values), size):
            with np.errstate(over="ignore"):
                part = np.array(values[start : start + size], np.float32)
            yield Batch(spec, facts.slice(start, size), part)


def _map_arrays(path: Path, folder: Path) -> dict[str, np.ndarray]:
    """The arrays by role, unpacked and memory-mapped, since numpy would read each one whole."""
    arrays: dict[str, np.ndarray] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            held = {m.filename.removesuffix(".npy").lower(): m for m in archive.infolist()}
            for role, names in _NAMES.items():
                found = [held[name] for name in names if name in held]
                if len(found) > 1 or (not found and role in ("values", "labels")):
                    raise InputError(
                        f"it needs one array of {role}, named one of {', '.join(names)}. "
                        f"It has {', '.join(list(held)[:20]) or 'none'}."
                    )
                for member in found:
                    if member.file_size > MAX_ARRAY_BYTES:
                        raise InputError(f"{member.filename} is over the limit of 20 GB.")
                    with archive.open(member) as packed, (folder / role).open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
                    arrays[role] = np.lib.format.open_memmap(folder / role, mode="r")
    except (zipfile.BadZipFile, ValueError, RuntimeError) as error:
        raise InputError(
            f"its arrays cannot be read ({str(error).rstrip('.')}). "
            "Save plain numbers and strings with numpy.savez."
        ) from None
    return arrays


def _check_shape(values: np.ndarray, names: np.ndarray | None) -> None:
    if values.ndim != 3 or not values.size or values.dtype.kind not in "fiu":
        raise InputError(
            "the values must be numbers, as instances × parameters × steps; "
            f"these are {values.dtype} of shape {values.shape}."
        )
    instances, parameters, steps = values.shape
    if parameters > steps and (names is None or names.size == steps):
        raise InputError(
            f"the shape {values.shape} looks like instances × steps × parameters. "
            "Save values.transpose(0, 2, 1) or, if the shape is right, an array `parameters`."
        )
    if (
        instances > MAX_INSTANCES
        or parameters > MAX_PARAMETERS
        or not MIN_STEPS <= steps <= MAX_STEPS
    ):
        raise InputError(
            f"the shape {values.shape} is outside the limits of {MAX_INSTANCES:,} instances, "
            f"{MAX_PARAMETERS} parameters and {MIN_STEPS} to {MAX_STEPS} steps."
        )


def _parameters(given: np.ndarray | None, count: int) -> tuple[str, ...]:
    if given is None:
        return tuple(f"P{number}" for number in range(1, count + 1))
    names = tuple(name.upper() for name in _text(given)) if given.shape == (count,) else ()
    if len(set(names)) != count or not all(re.fullmatch(r"[A-Z]\w*", name) for name in names):
        raise InputError(f"parameters must be {count} different names of letters, digits and _.")
    return names


def _facts(arrays: dict[str, np.ndarray], classes: Sequence[str] | None) -> pl.DataFrame:
    count = len(arrays["values"])
    for role in arrays.keys() - {"values", "parameters"}:
        if arrays[role].shape != (count,):
            raise InputError(
                f"{role} has the shape {arrays[role].shape}; one for each of the {count:,} "
                "instances is needed."
            )
    facts = FACTS.to_frame().clear(count).with_columns(_labels(arrays["labels"], classes))
    for role in arrays.keys() & {"harpnum", "partition"}:
        numbers = arrays[role]
        if numbers.dtype.kind not in "iu":
            raise InputError(f"{role} must be integers.")
        facts = facts.with_columns(pl.Series(role, numbers.tolist()).cast(FACTS[role]))
    if "obs_end" in arrays:
        if arrays["obs_end"].dtype.kind != "M":
            raise InputError("obs_end must be of numpy's type datetime64, in UTC.")
        ends = pl.Series("obs_end", arrays["obs_end"].astype("datetime64[us]"))
        facts = facts.with_columns(ends.dt.replace_time_zone("UTC"))
    return facts


def _labels(labels: np.ndarray, classes: Sequence[str] | None) -> pl.Series:
    if labels.dtype.kind in "US":
        if classes:
            raise InputError("its labels are classes already; --classes is for numbers.")
    elif not classes:
        # The paper's code counts from X and this package from Q, so no order can be assumed.
        raise InputError(
            "its labels are numbers. Say which class each stands for, from 0 up, "
            "as in --classes X,M,BC,Q."
        )
    elif labels.dtype.kind not in "biuf" or not np.isin(labels, range(len(classes))).all():
        raise InputError(f"with these --classes, labels must be from 0 to {len(classes) - 1}.")
    else:
        labels = np.array(classes)[labels.astype(int)]
    given = pl.Series("goes_class", _text(labels)).str.strip_chars().str.to_uppercase()
    text = pl.col("goes_class")
    known = pl.when(text.is_in(_QUIET)).then(pl.lit("Q")).when(text == "BC").then(text)
    tidy = given.to_frame().select(goes_class=known.otherwise(tidy_class(text))).to_series()
    if tidy.has_nulls():
        raise InputError(
            f"the label {given.filter(tidy.is_null())[0][:20]!r} is not Q, BC, "
            "or a class such as M or M1.5."
        )
    return tidy


def _text(array: np.ndarray) -> list[str]:
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in array.tolist()]
