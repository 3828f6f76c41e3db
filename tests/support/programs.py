"""What a test does when something that it needs is not installed."""

import os

import pytest

from conformance.plane.programs import MissingProgram, find_program


def missing(reason):
    """Skips the test. In CI it fails instead, since a skip there would go unnoticed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def pinned_program(name, folder=None):
    try:
        return find_program(name, folder)
    except MissingProgram as error:
        return missing(str(error))
