"""`podplan audit`: the rules that need no search."""
