"""From what the model wrote to the line that the user gets."""
