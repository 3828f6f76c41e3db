"""The programs that keep running: the sandbox and the second scheduler."""
