"""Importing ready-made instances: the SWAN-SF benchmark, and arrays in ``.npz`` files."""
