"""Finding the model families that other packages offer, without importing them."""

from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path

from flarepipe.errors import InputError

GROUP = "flarepipe.families"


def offered_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def find_plugin(name: str) -> EntryPoint | None:
    found = list(entry_points(group=GROUP, name=name))
    if len(found) > 1:
        packages = " and ".join(map(package_of, found))
        raise InputError(f"{packages} each offer a family named {name!r}. Uninstall one.")
    return found[0] if found else None


def package_of(plugin: EntryPoint) -> str:
    """Such as ``flarepipe-analogues 1.0``."""
    return f"{plugin.dist.name} {plugin.dist.version}" if plugin.dist else plugin.module


def source_files(plugin: EntryPoint) -> list[Path]:
    """The Python files of the top-level module or package that holds the family."""
    spec = find_spec(plugin.module.partition(".")[0])
    if spec and spec.submodule_search_locations:
        return sorted(p for at in spec.submodule_search_locations for p in Path(at).rglob("*.py"))
    return [Path(spec.origin)] if spec and spec.origin else []
