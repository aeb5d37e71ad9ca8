"""The engine for CPUs: kernels in C, and the model that they compute in Python."""
