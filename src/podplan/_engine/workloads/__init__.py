"""The controllers of the workload kinds, a file for each."""
