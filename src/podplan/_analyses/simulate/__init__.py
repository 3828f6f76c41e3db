"""`podplan simulate`: where the pods end up after some steps."""
