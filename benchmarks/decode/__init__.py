"""Decoding beside CTranslate2: `make bench-decode`."""
