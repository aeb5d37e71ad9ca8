"""Training beside eole, Marian and Sockeye, on the CPU. `make bench-train` runs it."""
