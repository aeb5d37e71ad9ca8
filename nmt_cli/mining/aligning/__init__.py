"""Finds which sentences of a text and of its translation go together."""
