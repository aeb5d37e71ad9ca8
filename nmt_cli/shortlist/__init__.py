"""Vocabulary shortlists: the entries that a sentence is likely to need."""
