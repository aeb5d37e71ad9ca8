"""From a file in any format to its sentences, or to its pairs and their languages."""
