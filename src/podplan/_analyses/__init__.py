"""The questions that podplan answers, a folder for each."""
