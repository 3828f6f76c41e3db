"""Real clusters: reading one, saving what was read, and scheduling on one."""
