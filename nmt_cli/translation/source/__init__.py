"""From a line as it was given to the parts that the model reads."""
