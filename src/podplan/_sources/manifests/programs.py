"""Runs the user's helm and kustomize."""

import shutil
import subprocess
import threading
import time
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from podplan._errors import InputError, ProcessKilled

_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 0.1
_stop: ContextVar[threading.Event] = ContextVar("stop")


def helm(arguments: list[str], subject: Path) -> bytes:
    """What helm prints. Raises InputError, which names `subject`."""
    if found := shutil.which("helm"):
        return _run([found, *arguments], subject)
    raise InputError.of("this is a Helm chart, and helm is not on PATH", file=str(subject))


def kustomize(arguments: list[str], subject: Path) -> bytes:
    """What `kustomize build` prints. Plugins, and kustomize's own use of helm, stay switched off."""
    for program, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if found := shutil.which(program):
            return _run([found, verb, *arguments], subject)
    raise InputError.of("this is a kustomization, and neither kustomize nor kubectl is on PATH", file=str(subject))


def stop_programs_on(event: threading.Event) -> None:
    """Once the event is set, this thread's programs are killed. A signal interrupts only the main thread."""
    _stop.set(event)


def has_failed(done: "subprocess.CompletedProcess[bytes]") -> bool:
    """Raises ProcessKilled if a signal ended the program, so that this is not taken for a fault in the input."""
    if done.returncode < 0:
        raise ProcessKilled(Path(done.args[0]).stem)
    return done.returncode != 0


def _run(command: list[str], subject: Path) -> bytes:
    name = f"{Path(command[0]).stem} {command[1]}"
    try:
        done = _completed(command)
    except subprocess.TimeoutExpired:
        raise InputError.of(f"`{name}` took more than {_TIMEOUT_SECONDS} s", file=str(subject)) from None
    except (OSError, ValueError) as error:
        raise InputError.of(f"`{name}` could not be run: {error}", file=str(subject)) from None
    if has_failed(done):
        said = " ".join(done.stderr.decode(errors="replace").split())
        raise InputError.of(f"`{name}` failed: {said}", file=str(subject))
    return done.stdout


def _completed(command: list[str]) -> "subprocess.CompletedProcess[bytes]":
    deadline, stop = time.monotonic() + _TIMEOUT_SECONDS, _stop.get(threading.Event())
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        try:
            while time.monotonic() < deadline and not stop.is_set():
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = program.communicate(timeout=_POLL_SECONDS)
                    return subprocess.CompletedProcess(command, program.returncode, stdout, stderr)
        finally:
            program.kill()
    raise subprocess.TimeoutExpired(command, _TIMEOUT_SECONDS)
