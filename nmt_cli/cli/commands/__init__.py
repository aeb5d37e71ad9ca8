"""A file for each command: options in, one call, the result shown."""
