"""Explains scores on one HTML page."""
