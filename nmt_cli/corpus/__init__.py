"""Parallel text: finding it, reading it, and the prepared data folder."""
