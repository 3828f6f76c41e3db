"""Puts a run into words and pictures, for all the analyses."""
