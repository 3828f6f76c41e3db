"""`podplan scheduler`: the scheduling model, deciding for a real cluster."""
