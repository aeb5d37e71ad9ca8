"""Reads a file in any format as sentences, or as pairs with their languages."""
