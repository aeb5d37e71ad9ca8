"""A reader for each format of parallel text."""
