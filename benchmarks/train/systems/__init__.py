"""A file for each toolkit: how to start it, and how to read its progress."""
