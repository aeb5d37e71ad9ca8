"""The HTTP server: one service, the protocols that reach it, and the page."""
