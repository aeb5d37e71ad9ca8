"""Model and data folders on disk. Reading them needs no torch."""
