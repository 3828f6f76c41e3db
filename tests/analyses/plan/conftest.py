import os
import tempfile

import pytest

from tests.analyses.plan.helpers import git


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """An empty repository as the working directory. The developer's own Git settings do not apply."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{who}_EMAIL", "test@example.invalid")
    for name in ("repository", "scratch"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path / "repository")
    git("init", "--quiet", "--initial-branch=main")
    return tmp_path / "repository"
