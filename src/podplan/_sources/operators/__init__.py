"""Turns operators' resources into the pods, disks and budgets that they stand for, by a table of entries."""
