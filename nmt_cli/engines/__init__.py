"""What computes a step of the search."""
