"""The list of segments to check: its `rows`, as a `page` or as a `sheet` that takes corrections."""
