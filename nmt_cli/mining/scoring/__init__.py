"""Gives each pair of a corpus its score, and the reasons for a low one."""
