"""Runs the command line in this process, which is far cheaper than `run_podplan`."""

from pathlib import Path

from click.testing import CliRunner

from podplan._cli.app import app

EXAMPLES = Path(__file__).parents[2] / "examples"


def invoke(*args, stdin=None):
    """Gives Click's result, with `exit_code`, `stdout` and `stderr`. A crash is raised."""
    return CliRunner().invoke(app, list(map(str, args)), input=stdin, catch_exceptions=False)
