"""The cluster as the scheduler sees it: nodes, classes of pods, volumes, and their indexes."""
