"""The published forecast: a page for people and files for programs."""

from flarepipe.site.writing import publish

__all__ = ["publish"]
