"""Whole documents. Each format hands out its segments, and splices their translations back in."""
