"""The table of `outage`, a file for each format."""
