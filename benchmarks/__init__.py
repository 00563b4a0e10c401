"""Measurements of skill and speed. Run them from the repository root with ``python -m``."""
