"""`plan`: what a change does."""
