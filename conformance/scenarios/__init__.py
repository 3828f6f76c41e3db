"""Whole scenarios: random workloads and steps, run on the real controllers and in `podplan.simulate`."""
