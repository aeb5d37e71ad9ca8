"""Decoding beside CTranslate2 and transformers: `make bench-decode`."""
