"""Kubernetes as states and steps, and the ways to walk them. It does not know where its input came from."""
