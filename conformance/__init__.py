"""Compares podplan with the real Kubernetes control plane. See docs/conformance.md."""
