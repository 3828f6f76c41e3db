"""The Kubernetes API: a registry of plain JSON objects, and the HTTPS server in front of it."""
