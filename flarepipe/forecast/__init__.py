"""Forecasts: what is known at an issue time, the probabilities, and the archive of issues."""
