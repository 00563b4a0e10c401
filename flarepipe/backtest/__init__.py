"""Backtests: past forecasts through the live code path, and their scores."""
