"""Makes commits in the working directory."""

import os
import subprocess
from pathlib import Path

from tests.support.repository import lay_out


def isolate_git(monkeypatch):
    """The developer's own Git settings do not apply."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "test@example.invalid")


def git(*arguments):
    return subprocess.run(["git", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def change(files):
    """None removes a file."""
    lay_out({name: content for name, content in files.items() if content is not None})
    for name in (name for name, content in files.items() if content is None):
        Path(name).unlink()


def commit(files):
    change(files)
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message=commit")
