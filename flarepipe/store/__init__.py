"""The store: Parquet and JSON files in a folder or under an S3 prefix."""

from flarepipe.store.folder import Folder
from flarepipe.store.layout import FORMAT_VERSION, Store, open_home

__all__ = ["FORMAT_VERSION", "Folder", "Store", "open_home"]
