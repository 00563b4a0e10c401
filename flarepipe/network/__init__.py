"""The GCN-LSTM and its training loop. This package imports torch and numpy alone."""
