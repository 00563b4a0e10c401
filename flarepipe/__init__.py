"""Solar-flare forecasts from SHARP magnetic parameters and flare history."""
