"""`python -m conformance`"""

import signal
import sys

import click

from conformance.decisions.command import decisions
from conformance.histories.command import histories
from conformance.plane.programs import MissingProgram
from conformance.scenarios.command import scenarios
from conformance.scenarios.rehearse import rehearse

commands = click.Group(
    commands=[decisions, scenarios, histories, rehearse], help="Compare podplan with the real Kubernetes control plane."
)

if __name__ == "__main__":
    # Unwinding is what stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        commands()
    except MissingProgram as missing:
        click.echo(missing, err=True)
        sys.exit(2)
