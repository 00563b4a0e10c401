"""The version of the code. CITATION.cff repeats it."""

VERSION = "0.2.0"
