"""What lets a search skip states and orders of events without losing an outcome."""
