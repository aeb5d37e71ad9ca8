"""The engine that runs the torch model. It is the reference, and GPUs use it."""
