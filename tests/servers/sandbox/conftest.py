from contextlib import ExitStack

import pytest

from conformance.plane.sandbox import Sandbox


@pytest.fixture
def start():
    """Starts sandboxes, and fails the test if one of their controllers stumbled."""
    started = []
    with ExitStack() as stack:

        def start_one(*arguments):
            started.append(stack.enter_context(Sandbox(*arguments)))
            return started[-1]

        yield start_one
        for sandbox in started:
            assert "passed over" not in sandbox.output()
            assert "Traceback" not in sandbox.output()
