"""A file per rule. Each has `find(fleet)`, which yields its hits."""
