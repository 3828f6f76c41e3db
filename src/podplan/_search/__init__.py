"""Walks over states and steps. Nothing here knows Kubernetes."""
