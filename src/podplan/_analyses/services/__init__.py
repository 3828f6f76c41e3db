"""Which workloads stand in for each other, and how many of their pods must run."""
