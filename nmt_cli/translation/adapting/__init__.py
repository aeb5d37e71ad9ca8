"""Translating with a memory: exact matches stand as they are, and close ones steer."""
