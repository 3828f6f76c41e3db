"""Single scheduling decisions: random clusters and pods, put to kube-scheduler and to `podplan.explain`."""
