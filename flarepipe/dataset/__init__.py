"""Labeled windows: cutting, labelling, storing and loading them."""
