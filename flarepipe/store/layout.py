"""Where everything lies in the store, and the store's format version."""

import copy
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from flarepipe.errors import InputError, StoreError
from flarepipe.parameters import Series
from flarepipe.settings import load_settings
from flarepipe.store.backend import Backend, LocalBackend
from flarepipe.store.folder import Folder
from flarepipe.store.kinds import KINDS, NAME

#: Format 2 adds folders, periods and cards that an earlier flarepipe would misread. It reads the
#: files of format 1 as they are.
FORMAT_VERSION = 2
_MARKER = "store.json"
#: The topics of state, and the locks, that a shadow model has for itself.
_RESULTS = "forecasts", "verification"


class Store:
    """Opening a store only reads; it is created by the first write."""

    def __init__(self, home: str, *, synthetic: bool = False) -> None:
        self._backend = _open_backend(str(home))
        self._root = Folder(self._backend, "")
        marker = self._root.read_json(_MARKER)
        self.exists = marker is not None
        self._marked = isinstance(marker, dict) and marker.get("format") == FORMAT_VERSION
        if self.exists:
            self._check_format(marker)
        #: Whether the records are those of the demo's made-up Sun. Fixed at creation.
        self.synthetic: bool = marker.get("synthetic", False) if self.exists else synthetic
        self.home = self._root.location()

        self.flares = self._folder("flares")
        self.datasets = self._folder("datasets")
        self.models = self._folder("models")
        self.shadows = self._folder("shadows")
        self.swpc_regions = self._folder("swpc_regions")
        self.swpc_region_classes = self._folder("swpc_region_classes")
        self.swpc_forecasts = self._folder("swpc_forecasts")
        self.xrays = self._folder("xrays")
        self.site = self._folder("site")
        self._place_results()

    def _place_results(self, *under: str) -> None:
        self._results_under = under
        self.forecasts = self._folder(*under, "forecasts")
        self.explanations = self._folder(*under, "explanations")
        self.verification = self._folder(*under, "verification")
        self.verified_updates = self._folder(*under, "verification", "updates")

    def shadow(self, model_id: str) -> "Store":
        """The same store, but with this model's own forecasts and outcomes."""
        view = copy.copy(self)
        view._place_results("shadows", model_id)
        return view

    def sharp(self, series: Series) -> Folder:
        return self._folder("sharp", series)

    def sharp_own(self, series: Series, *parameter: str) -> Folder:
        """The folder of users' own parameters, or of one of them."""
        return self._folder("sharp_own", series, *parameter)

    def dataset(self, name: str) -> Folder:
        return self._folder("datasets", name)

    def model(self, model_id: str) -> Folder:
        return self._folder("models", model_id)

    def state(self, *topic: str) -> Folder:
        """A stage's own bookkeeping, kept apart so that the data folders open with a glob."""
        under = self._results_under if topic[0] in _RESULTS else ()
        return self._folder(*under, "state", *topic)

    def walk(self, skip: Collection[Folder]) -> Iterator[tuple[Folder, dict[str, float]]]:
        """``Folder.walk`` for the top folder's files, and for the folders that flarepipe makes."""
        yield from self._root.walk(deep=False)
        made = {kind.folder.partition("/")[0] for kind in KINDS} - {folder.key for folder in skip}
        for name in sorted(made & {*self._root.folders()}):
            yield from self._folder(name).walk()

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Wait until no other thread, process or host holds the lock. It is not re-entrant."""
        self.create()
        under = self._results_under if name in _RESULTS else ()
        key = f".locks/{'-'.join([*under, _checked(name)])}"
        with ExitStack() as stack:
            with self._root.naming_failures("lock", key):
                stack.enter_context(self._backend.lock(key))
            yield

    def create(self) -> None:
        """Mark the store as one of this format, before anything else is written to it."""
        if not self._marked:
            self._root.write_json(_MARKER, {"format": FORMAT_VERSION, "synthetic": self.synthetic})
            self.exists = self._marked = True

    def _folder(self, *parts: str) -> Folder:
        return Folder(self._backend, "/".join(map(_checked, parts)), self.create)

    def _check_format(self, marker: object) -> None:
        version = marker.get("format") if isinstance(marker, dict) else None
        if not isinstance(version, int):
            raise StoreError(self._root.fault(_MARKER, "is damaged: it names no format"))
        if version > FORMAT_VERSION:
            raise StoreError(
                f"The store at {self._root.location()} has format {version}, and this flarepipe "
                f"reads up to {FORMAT_VERSION}. Upgrade flarepipe; the store is untouched."
            )


def open_home(home: str | Store | None) -> Store:
    """The store at this address, or else at ``FLAREPIPE_HOME``."""
    return home if isinstance(home, Store) else Store(home or load_settings().home)


def _open_backend(home: str) -> Backend:
    if "://" not in home:
        return LocalBackend(home)
    from flarepipe.store.s3 import S3Backend  # s3fs is slow to import

    return S3Backend(home)


def _checked(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise InputError(
            f"{name!r} cannot be a name: use up to 100 letters, digits, dots and dashes, "
            "starting with a letter or digit."
        )
    return name
