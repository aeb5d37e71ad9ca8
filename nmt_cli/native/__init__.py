"""The compiled kernels, which the native engine decodes with and a CPU trains with."""
