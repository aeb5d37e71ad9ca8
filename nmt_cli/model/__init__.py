"""The Transformer. It knows nothing of files, search or training."""
