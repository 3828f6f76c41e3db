"""Results as people and programs read them: a file per format."""
