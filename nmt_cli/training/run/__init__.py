"""A whole run: the loop, validation, checkpoints and ranks."""
