"""Lines, languages and the normal form of text."""
