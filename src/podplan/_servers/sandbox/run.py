"""Starts a sandbox, and keeps it until a signal comes or its command ends."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from podplan._errors import InputError, Problem
from podplan._servers.sandbox.api.kubeconfig import Credentials, published
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import NODES
from podplan._servers.sandbox.api.server import serve_api
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.page.server import serve_page
from podplan._servers.sandbox.populate import populate
from podplan._sources.loaded import Loaded

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_COMMAND_GRACE_SECONDS = 5


@dataclass(frozen=True)
class SandboxAccess:
    kubeconfig: Path
    page_url: str
    nodes: int
    skipped: Sequence[Problem]


async def run_sandbox(
    loaded: Loaded,
    *,
    empty: bool,
    seed: int,
    kubeconfig: Path | None,
    command: Sequence[str],
    announce: Callable[[SandboxAccess], None],
) -> int:
    """Returns the command's exit status, or 0 if there is none."""
    api = Registry(loaded.version, seed)
    credentials = Credentials()
    authority = credentials.authority_pem.decode()
    control = ControlPlane(api, loaded.version, loaded.scheduler_config, seed, pools=loaded.pools, authority=authority)
    skipped = populate(api, loaded, empty=empty)
    signals: asyncio.Queue[int] = asyncio.Queue()
    for number in _STOP_SIGNALS:
        # `nohup` asks for a hangup to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podplan-sandbox-")))
        kubeconfig = (kubeconfig or folder / "kubeconfig").absolute()
        url = await stack.enter_async_context(serve_api(api, credentials))
        page_url = await stack.enter_async_context(serve_page(control))
        stack.callback(asyncio.create_task(control.run()).cancel)
        announce(SandboxAccess(kubeconfig, page_url, len(api.list(NODES)), skipped))
        stack.enter_context(published(kubeconfig, url, credentials, loaded.namespace))
        if not command:
            await signals.get()
            return 0
        variables = {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(folder / "cache"), "PODPLAN_PAGE": page_url}
        return await _run_command(command, _environment() | variables, signals)


def _environment() -> dict[str, str]:
    """Without the variables that would lead Helm past the kubeconfig, to a real cluster."""
    return {name: value for name, value in os.environ.items() if not name.startswith("HELM_KUBE")}


async def _run_command(command: Sequence[str], environment: dict[str, str], signals: asyncio.Queue[int]) -> int:
    try:
        child = await asyncio.create_subprocess_exec(*command, env=environment)
    except OSError as error:
        raise InputError.of(f"cannot run it: {error.strerror}", file=command[0]) from None
    relay = asyncio.create_task(_relay(signals, child))
    try:
        status = await child.wait()
    finally:
        relay.cancel()
    return status if status >= 0 else 128 - status


async def _relay(signals: asyncio.Queue[int], child: asyncio.subprocess.Process) -> None:
    # Ctrl-C reaches the command by itself, and whether it stops is its own affair.
    while (number := await signals.get()) == signal.SIGINT and _in_foreground():
        pass
    with suppress(ProcessLookupError):
        child.send_signal(number)
        await asyncio.sleep(_COMMAND_GRACE_SECONDS)
        child.kill()


def _in_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
