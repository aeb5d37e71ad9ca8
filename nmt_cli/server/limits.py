"""What one request may ask for, and how many may be served at once."""

HEADER_BYTES = 128 << 10  # This includes the query.
BODY_BYTES = 4 << 20
FILE_BYTES = 10 << 20  # This counts the whole body of an upload.
UNZIPPED_BYTES = 50 << 20
CODES = 200_000  # A parser needs up to 2 KB for each tag, line or other markup of a file.
BODY_SECONDS = 60  # A body must arrive within this time.
CHARACTERS = 500_000
FILE_CHARACTERS = 2_000_000  # A passage that a file repeats counts once.
SENTENCES = 50_000  # A sentence counts once more for each alternative.
TEXTS = 5_000  # `q` may be a list this long.
BEAM = 16
TERMS = 1_000
TERM_CHARACTERS = 100  # Each word of a text is tried as the start of a term up to this long.

REQUESTS = 128
# A text takes many times its size in memory while it is translated, so few may be large.
LARGE_REQUESTS = 8
LARGE_BYTES = 32 << 10

STORED_BYTES = 512 << 20  # This limits the translated files that wait to be fetched.
STORED_SECONDS = 600
QUEUED_DOCUMENTS = 16  # This many uploads to DeepL's API may be waiting or running.
RUNNING_DOCUMENTS = 4

# The store holds this much for each key.
GLOSSARIES = 1_000
GLOSSARY_CHARACTERS = 32_000_000  # This counts all of a key's glossaries together.
DICTIONARY_TERMS = 50_000  # A glossary may have this many for each direction.
CORRECTIONS = 100_000
CORRECTION_CHARACTERS = 2_000  # Each side of a corrected line may be this long.

LISTED_DIRECTIONS = 5_000  # A listing of more directions is abridged.
LISTED_SEGMENTS = 1_000  # A document's reply lists this many segments to check.
