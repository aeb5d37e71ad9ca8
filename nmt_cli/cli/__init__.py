"""The command line. Only this layer prints, and only it uses click and rich."""
