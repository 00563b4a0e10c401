"""A loopback stand-in for JSOC, HEK, NCEI and SWPC, for the demo and the tests."""

from flarepipe.replay.server import FAULT_KINDS, Faults, Replay
from flarepipe.replay.sun import Sun, archived_sun
from flarepipe.replay.synthetic import synthetic_sun

__all__ = ["FAULT_KINDS", "Faults", "Replay", "Sun", "archived_sun", "synthetic_sun"]
