"""The experiments of the GCN-LSTM paper, under its own split and two that leak nothing."""
