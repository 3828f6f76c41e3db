"""The smallest cluster that the workloads need."""
