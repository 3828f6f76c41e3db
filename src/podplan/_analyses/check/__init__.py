"""The questions that `check` asks of each workload, and how each is decided."""
