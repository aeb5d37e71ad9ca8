"""From a data folder to a model."""
