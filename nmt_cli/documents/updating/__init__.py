"""Bringing a translation up to date without losing what a person has done to it.

The `record` says what was written last time. `edits` compares it with the output as it is now, and
`revision` with the source as it is now. `layout` carries over what lies between the units.
"""
