"""Beam search, sampling and their scheduler, on token ids and numpy."""
