"""The command line: a file per command, each exposing `command`."""
