"""The formats whose messages are found by key, and what they share."""
