"""What each Kubernetes controller decides, as pure functions. The search and the sandbox both act on them."""
