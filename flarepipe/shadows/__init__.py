"""Models that are issued and verified live beside the one in service, and never published."""
