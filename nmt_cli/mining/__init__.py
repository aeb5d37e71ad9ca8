"""Scores how well two texts translate each other, and cleans corpora and aligns texts with that.

The score rests on *evidence*: the log of how much likelier a pair is if it is a translation than if
its sides are unrelated. Evidence from words, lengths and a model adds up.
"""
