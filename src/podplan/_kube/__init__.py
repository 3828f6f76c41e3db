"""Kubernetes itself: its objects, and what its API server, scheduler and controllers decide. It does no I/O."""
