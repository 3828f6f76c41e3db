"""Reads a live cluster from its API server, and saves and loads snapshots."""
