"""What was known at a time, as named features: for training, live issues and backtests alike."""
