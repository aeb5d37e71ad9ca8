"""Vocabulary shortlists: the tokens that a sentence is likely to need."""
