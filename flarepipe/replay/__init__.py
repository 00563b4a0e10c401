"""A loopback stand-in for JSOC, HEK, NCEI and SWPC, for the demo and the tests."""

from flarepipe.replay.archive import archived_sun
from flarepipe.replay.faults import FAULT_KINDS, Faults
from flarepipe.replay.server import Replay
from flarepipe.replay.sun import Sun
from flarepipe.replay.synthetic import synthetic_sun

__all__ = ["FAULT_KINDS", "Faults", "Replay", "Sun", "archived_sun", "synthetic_sun"]
