"""Reads what a real cluster has said about a pod, and sets that beside the input."""
