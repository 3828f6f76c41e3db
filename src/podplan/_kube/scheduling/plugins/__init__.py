"""kube-scheduler's default plugins, each under its own name."""
