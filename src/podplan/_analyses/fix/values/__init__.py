"""Finds the values of a chart that bring an edit about."""
