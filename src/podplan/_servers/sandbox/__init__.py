"""A cluster in one process: the Kubernetes API on loopback, and the control plane behind it."""
