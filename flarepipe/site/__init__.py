"""The published forecast: a page for people and files for programs."""

from flarepipe.site.writing import LATEST_FILES, publish, withdraw

__all__ = ["LATEST_FILES", "publish", "withdraw"]
