"""Whole documents, and keeping their translations up to date.

A format (`formats`) cuts a file into `units`, and writes it back with their translations. To
translate a unit, it hands out `segments` of pieces, which are cut into `passages` for the memory or
the model (`translating`). It does so twice, so that the model gets large batches: to ask, and then
to write. `job` runs it all, and `updating` decides which units need it.
"""
