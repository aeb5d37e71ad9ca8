"""A file per command: options in, one call, result rendered. Only this layer prints."""
