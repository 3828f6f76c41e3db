"""A fault is never taken for an answer, and leaves nothing behind."""

import json
import os
import resource
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from conformance.builders import deployment
from tests.support.cli import EXAMPLES
from tests.support.files import write_yaml

PODPLAN = [sys.executable, "-m", "podplan"]
AUDIT = [*PODPLAN, "audit", EXAMPLES / "rollout-deadlock.yaml"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
PATIENCE = 60
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
with_workers = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)


def in_a_shell(redirection, *command):
    return subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", *command], **PIPES)


def only_line(status, stderr):
    assert (status, stderr.count("\n")) == (2, 1), stderr
    return stderr


@on_linux
@pytest.mark.parametrize(
    ("command", "redirection"), [(AUDIT, ">/dev/full"), ([*PODPLAN, "--help"], ">/dev/full"), (AUDIT, ">&-")]
)
def test_a_lost_result_is_a_fault(command, redirection):
    done = in_a_shell(redirection, *command)
    assert "<stdout>: cannot write" in only_line(done.returncode, done.stderr)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_result_that_is_cut_short_is_a_fault(tmp_path, unbuffered):
    with (tmp_path / "rules.txt").open("wb") as file:
        done = subprocess.run(
            [*PODPLAN, "rules"],
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
            **PIPES | {"stdout": file},
        )
    assert "<stdout>: cannot write" in only_line(done.returncode, done.stderr)


@on_linux
def test_the_report_is_saved_even_if_it_cannot_be_printed(tmp_path):
    done = in_a_shell(">/dev/full", *AUDIT, "-o", "json", "--output-file", tmp_path / "report.json")
    assert (done.returncode, json.loads((tmp_path / "report.json").read_text())["schemaVersion"]) == (2, 1)


@on_linux
@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_a_lost_message_keeps_its_status(redirection):
    done = in_a_shell(redirection, *PODPLAN, "no-such-command")
    assert (done.returncode, done.stdout) == (2, "")


def test_a_pipe_that_does_not_block_gets_all():
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    command = running_instead("print('x' * 999_999)")
    with subprocess.Popen(command, stdout=writer) as process, os.fdopen(reader) as pipe:
        os.close(writer)
        assert (len(pipe.read()), process.wait()) == (1_000_000, 0)


def running_instead(statement):
    """The program, with the statement in place of a command's work."""
    swap = f"from podplan._cli import app, rules; rules.command.callback = lambda **_: exec({statement!r})"
    return [sys.executable, "-c", f"{swap}; app.main()", "rules"]


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("raise ValueError('two\\nlines')", "(ValueError: two lines); set PODPLAN_TRACEBACK=1"),
        ("raise EOFError", "EOFError"),
        ("bytearray(2**60)", "ran out of memory"),
    ],
)
def test_a_crash_is_one_line(statement, said):
    done = subprocess.run(running_instead(statement), **PIPES)
    assert said in only_line(done.returncode, done.stderr)


def test_the_traceback_is_there_on_request():
    done = subprocess.run(running_instead("1 / 0"), env=os.environ | {"PODPLAN_TRACEBACK": "1"}, **PIPES)
    assert (done.returncode, done.stderr.splitlines()[0]) == (2, "Traceback (most recent call last):")


def test_a_signal_within_a_finalizer_is_not_lost():
    statement = "import signal, weakref; weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)"
    assert subprocess.run(running_instead(statement)).returncode == 143


@contextmanager
def started(*args, **options):
    """In a process group of its own, so that a failing test leaves nothing running."""
    with subprocess.Popen([*PODPLAN, *args], start_new_session=True, **PIPES, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def busy_check(tmp_path):
    """A check, and one of its workers."""
    file = write_yaml(tmp_path / "app.yaml", *(deployment(f"web-{number}", 9) for number in range(60)))
    with started("check", file, "--cluster=nodes=60") as check:
        children = Path(f"/proc/{check.pid}/task/{check.pid}/children")
        while len(workers := children.read_text().split()) < 2:
            assert check.poll() is None
            time.sleep(0.01)
        yield check, int(workers[0])


@with_workers
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_the_workers_end_with_the_check(busy_check, number, status):
    check, _ = busy_check
    check.send_signal(number)
    # The pipes end only when no worker holds them.
    assert (check.communicate(timeout=PATIENCE), check.returncode) == (("", ""), status)


@with_workers
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_to_the_whole_group_is_not_blamed_on_a_worker(busy_check, number, status):
    check, _ = busy_check
    os.killpg(check.pid, number)
    stdout, stderr = check.communicate(timeout=PATIENCE)
    assert (check.returncode, stderr, "Interrupted" in stdout) == (status, "", number == signal.SIGINT)


@with_workers
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_worker_is_a_fault(busy_check, number):
    check, worker = busy_check
    os.kill(worker, number)
    stdout, stderr = check.communicate(timeout=PATIENCE)
    assert "a worker process was killed" in only_line(check.returncode, stderr)
    assert not stdout


@with_workers
def test_workers_that_can_start_no_thread_are_a_fault():
    refuse = "import threading; threading.Thread.start = lambda _: 1 / 0"
    work = "from podplan._analyses.check.workers import each_result as each"
    statement = f"{refuse}; {work}; list(each(list, range(9), largest_batch=1, in_parallel=True))"
    done = subprocess.run(running_instead(statement), timeout=PATIENCE, **PIPES)
    assert "ZeroDivisionError" in only_line(done.returncode, done.stderr)


def calling_the_api(tmp_path, program):
    """Runs a program in which `check()` is large enough for workers, and gives its number of results."""
    file = write_yaml(tmp_path / "app.yaml", *(deployment(f"web-{number}") for number in range(10)))
    call = f"podplan.check({str(file)!r}, cluster='nodes=60', only=['unschedulable'])"
    source = f"import multiprocessing, podplan, signal\ndef check(): return len({call}.results)\n{program}"
    done = subprocess.run([sys.executable, "-c", source], timeout=PATIENCE, **PIPES)
    assert done.returncode == 0, done.stderr
    return done.stdout


@with_workers
def test_the_api_works_within_a_pool_of_the_caller(tmp_path):
    assert calling_the_api(tmp_path, "print(multiprocessing.get_context('fork').Pool(1).apply(check))") == "10\n"


@with_workers
def test_the_api_leaves_the_signals_of_the_caller_and_no_child(tmp_path):
    program = """
def signals(): return [*map(signal.getsignal, signal.Signals), signal.pthread_sigmask(signal.SIG_BLOCK, ())]
signal.signal(signal.SIGHUP, print)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
before = signals()
print(check(), signals() == before, multiprocessing.active_children())
"""
    assert calling_the_api(tmp_path, program) == "10 True []\n"


def beside_a_program(folder, name, script):
    """Lays out an input that needs the program, and gives the options with which podplan finds the script instead."""
    for part in ("bin", "scratch", "app/part/templates"):
        (folder / part).mkdir(parents=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    write_yaml(folder / "app/web.yaml", deployment("web"))
    if name == "helm":
        (folder / "app/part/Chart.yaml").write_text("{apiVersion: v2, name: part, version: 1.0.0}")
    if name == "kustomize":
        (folder / "app/part/kustomization.yaml").write_text("resources: []")
    variables = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "TMPDIR": str(folder / "scratch")}
    return {"cwd": folder, "env": os.environ | variables}


NEEDING = {"helm": ["audit", "app"], "kustomize": ["audit", "app"], "git": ["plan", "app", "--base=main"]}


@pytest.mark.parametrize("name", NEEDING)
def test_a_killed_program_is_no_fault_of_the_input(tmp_path, name):
    done = subprocess.run([*PODPLAN, *NEEDING[name]], **PIPES, **beside_a_program(tmp_path, name, "kill -9 $$"))
    assert f"{name} was killed" in only_line(done.returncode, done.stderr)


@pytest.mark.parametrize(
    ("name", "number"), [("helm", signal.SIGTERM), ("kustomize", signal.SIGINT), ("git", signal.SIGTERM)]
)
def test_a_signal_ends_the_program_that_podplan_waits_for(tmp_path, name, number):
    os.mkfifo(tmp_path / "alive")
    # The program prints more than a pipe holds, so it goes on only once podplan is waiting for it.
    options = beside_a_program(tmp_path, name, f"head -c 2000000 /dev/zero; exec sleep 600 3>{tmp_path / 'alive'}")
    with started(*NEEDING[name], **options) as process, (tmp_path / "alive").open() as alive:
        process.send_signal(number)
        assert process.wait(PATIENCE) == 128 + number
        assert select.select([alive], [], [], PATIENCE)[0], "the program still runs"
    assert not list((tmp_path / "scratch").iterdir())
