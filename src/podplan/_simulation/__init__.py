"""Kubernetes as states and steps: what the seeded run and the exhaustive search both walk."""
