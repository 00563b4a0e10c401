"""The store: Parquet and JSON files in a folder or under an S3 prefix."""

from flarepipe.store.folder import Folder
from flarepipe.store.layout import FORMAT_VERSION, Store, open_home
from flarepipe.store.monthly import MonthlyTable
from flarepipe.store.state import StateFile

__all__ = ["FORMAT_VERSION", "Folder", "MonthlyTable", "StateFile", "Store", "open_home"]
