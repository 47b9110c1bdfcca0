"""The training loop that all neural methods share."""
