"""Finds and reads the descheduler's policy."""
