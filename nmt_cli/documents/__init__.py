"""Whole documents. Each format hands out its segments, and splices their translations back in.

A segment is a list of pieces: text, and inline codes for all that is not text (`segments`). It is
cut into passages (`passages`), which the memory or the model translates (`translating`). `job` goes
through a document twice, so that the model gets large batches: to collect, and then to write.
"""
