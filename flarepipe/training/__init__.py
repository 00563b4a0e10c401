"""Training a model, and deciding whether it goes into service."""
