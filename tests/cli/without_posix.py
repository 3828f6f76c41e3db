"""Runs podplan with what Windows lacks taken away. It stands in for a system that CI does not have."""

import os
import signal
import sys
import tempfile
from types import SimpleNamespace

import platformdirs  # noqa: F401 (It picks its code by the system, as it is imported.)

ABSENT = {
    os: "chown fchmod fork getpgrp getuid geteuid killpg sched_getaffinity tcgetpgrp",
    signal: "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT alarm pthread_sigmask setitimer",
    # Windows cannot open such a file a second time.
    tempfile: "NamedTemporaryFile",
}

for module, names in ABSENT.items():
    for name in names.split():
        delattr(module, name)
sys.modules.update(dict.fromkeys(("fcntl", "grp", "pwd", "resource", "termios")))

from podplan._analyses.check import workers  # noqa: E402
from podplan._cli import app, sandbox  # noqa: E402

# The standard library would look for Windows' own modules if it saw this name too.
workers.sys = sandbox.sys = SimpleNamespace(platform="win32")
app.main()
