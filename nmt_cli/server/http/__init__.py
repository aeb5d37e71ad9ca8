"""What any protocol needs of HTTP: bodies, guards, the log, and threads for the work."""
