"""The exit statuses."""

PASSED = 0
FAILED = 1
BAD_INPUT = 2
FAULT = 2
"""podplan itself failed, or could not write its result."""
UNDECIDED = 3
SIGNALLED = 128
"""The signal's number is added to it."""
INTERRUPTED = 130
BROKEN_PIPE = 141
