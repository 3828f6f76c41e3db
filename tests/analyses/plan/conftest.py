import tempfile

import pytest

from tests.support.git import git, isolate_git


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """An empty repository as the working directory."""
    isolate_git(monkeypatch)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    for name in ("repository", "scratch"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path / "repository")
    git("init", "--quiet", "--initial-branch=main")
    return tmp_path / "repository"
