"""`podplan scheduler`."""

import logging
import re
import signal
from typing import TYPE_CHECKING

import click

from podplan._errors import InputError, Problem
from podplan._reports.escape import printable

if TYPE_CHECKING:
    from podplan._kube.scheduling.config import SchedulerConfig

# The name also goes into a lease's name and a field selector.
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LONGEST_NAME = 63


class _LogLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _config(name: str, file: str | None) -> "SchedulerConfig":
    from podplan._kube.scheduling.config import SchedulerConfig
    from podplan._sources.load import read_scheduler_config

    config = SchedulerConfig.default() if file is None else read_scheduler_config(file)
    if config.not_modelled:
        raise InputError(Problem(file, None, None, f"podplan cannot follow it: {what}") for what in config.not_modelled)
    try:
        return config.serving(name)
    except ValueError as error:
        raise InputError.of(str(error), file=file) from None


def _checked_name(_context: click.Context, _flag: click.Parameter, name: str) -> str:
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise click.BadParameter(f"use up to {_LONGEST_NAME} lower-case letters, digits, '-' and '.'")
    return name


@click.command()
@click.option(
    "--name",
    metavar="NAME",
    default="podplan",
    show_default=True,
    callback=_checked_name,
    help="The schedulerName of the pods to place.",
)
@click.option("--kubeconfig", metavar="FILE", help="The kubeconfig. By default, the one that kubectl would use.")
@click.option("--context", metavar="NAME", help="The kubeconfig context.")
@click.option("--scheduler-config", metavar="FILE", help="A KubeSchedulerConfiguration to follow.")
def command(name: str, kubeconfig: str | None, context: str | None, scheduler_config: str | None) -> None:
    """Run as a second scheduler on a real cluster.

    Binds the pods whose spec.schedulerName is NAME, until SIGTERM or Ctrl-C. This is the one command that writes to
    a cluster.
    """
    from podplan._servers.scheduler.run import run_scheduler
    from podplan._sources.live.kubeconfig import find_access

    handler = logging.StreamHandler()
    handler.setFormatter(_LogLine("%(asctime)s %(levelname)s %(message)s"))
    logger = logging.getLogger("podplan")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run_scheduler(find_access(kubeconfig, context), name, _config(name, scheduler_config))
