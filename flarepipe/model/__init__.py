"""A trained model: its inputs, its card, its predictions and its place in the store."""
