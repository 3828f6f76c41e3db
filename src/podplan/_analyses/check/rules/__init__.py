"""The rules of `check`, a file for each."""
