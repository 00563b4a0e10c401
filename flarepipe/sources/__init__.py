"""Clients of the outside services. No other part of the library touches the network."""
