"""kube-scheduler: the cycle, its plugins and its configuration."""
