"""From a model to translations and scores."""
