"""Whatever acts on pods or nodes besides their own controllers, a file for each. No step here is skipped or merged."""
