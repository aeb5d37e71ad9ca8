"""`nmt serve` under load."""
