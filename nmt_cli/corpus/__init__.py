"""Finds and reads parallel text, and prepares a data folder from it."""
