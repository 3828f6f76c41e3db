"""Attacks the verdicts of `podplan check` with random histories on the real control plane."""
