"""What one request may ask for, and how many may be served at once."""

BODY_BYTES = 4 << 20
FILE_BYTES = 10 << 20  # Of the whole body that holds it.
UNZIPPED_BYTES = 50 << 20
BODY_SECONDS = 60  # For it to arrive.
CHARACTERS = 500_000
TEXTS = 5_000  # In a list.
BEAM = 16
TERMS = 1_000

REQUESTS = 128
# A text takes many times its size in memory while it is translated, so few may be large.
LARGE_REQUESTS = 8
LARGE_BYTES = 32 << 10

STORED_BYTES = 512 << 20  # Of translated files that wait for their download.
STORED_SECONDS = 600
