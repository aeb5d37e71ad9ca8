"""The torch model as an engine: the reference, and the one for GPUs."""
