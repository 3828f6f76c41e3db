"""The base of a plan: a copy of the repository at a Git revision, or another path."""
