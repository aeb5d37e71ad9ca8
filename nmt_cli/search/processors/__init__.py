"""Score processors: each changes the scores of the tokens that may extend a hypothesis."""
