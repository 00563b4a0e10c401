"""Issued forecasts against the flares that followed."""

from flarepipe.verification.files import read_verified
from flarepipe.verification.results import verify

__all__ = ["read_verified", "verify"]
