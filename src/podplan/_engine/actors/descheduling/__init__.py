"""What the descheduler does in one cycle, a turn at a time."""
