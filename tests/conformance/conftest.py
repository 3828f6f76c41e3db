import pytest
from click.testing import CliRunner

from conformance.__main__ import commands


@pytest.fixture
def conformance(tmp_path, monkeypatch):
    """Runs `python -m conformance` in a folder of its own."""
    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(commands, [*map(str, args)], catch_exceptions=False)
