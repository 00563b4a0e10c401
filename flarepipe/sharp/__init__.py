"""SHARP records: their schema, and reading, fetching and importing them."""
