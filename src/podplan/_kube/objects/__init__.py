"""Kubernetes objects as typed values: the fields that bear on placement, with the API server's defaults."""
