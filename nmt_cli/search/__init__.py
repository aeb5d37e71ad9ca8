"""Beam search and its scheduler, on token ids and numpy."""
