"""Issued forecasts against the flares that followed."""

from flarepipe.verification.results import read_verified, verify

__all__ = ["read_verified", "verify"]
