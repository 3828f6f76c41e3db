"""From what the user asked for to a loaded problem: manifests, cluster, node pools and version."""
