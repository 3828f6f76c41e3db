"""The installed program: its names, its start and its terminal."""

import os
import pty
import subprocess
import sys
import sysconfig

import pytest

from conformance.builders import deployment
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml

DEADLOCK = EXAMPLES / "rollout-deadlock.yaml"


def on_a_terminal(*args, **environment):
    reader, writer = pty.openpty()
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | environment
    chunks = []
    with (
        subprocess.Popen([sys.executable, "-m", "podplan", *args], stdout=writer, env=env),
        os.fdopen(reader, "rb", 0) as terminal,
    ):
        os.close(writer)
        try:
            while chunk := terminal.read(4096):
                chunks.append(chunk)
        except OSError:
            pass  # Linux ends a terminal's output with an error.
    return b"".join(chunks).decode()


def test_it_runs_as_a_kubectl_plugin(kubectl):
    env = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    done = subprocess.run([kubectl, "podplan", "check", DEADLOCK], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, invoke("check", DEADLOCK).stdout)
    usage = subprocess.run([kubectl, "podplan", "--help"], env=env, capture_output=True, text=True)
    assert usage.stdout.startswith("Usage: kubectl podplan ")


def test_help_imports_nothing_heavy(run_podplan):
    for arguments in (["--help"], ["check", "--help"]):
        done = run_podplan(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert not imported & {"numpy", "rich", "jinja2", "aiohttp", "lightkube"}


@pytest.mark.parametrize("command", [["check"], ["simulate", "--do", "restart Deployment/default/checkout", "--all"]])
def test_the_same_seed_gives_the_same_bytes_in_any_process(run_podplan, command):
    arguments = [*command, DEADLOCK, "--cluster", "nodes=6", "--seed", "7", "-o", "json"]
    first, second = (run_podplan(*arguments, env={"PYTHONHASHSEED": seed}).stdout for seed in "12")
    assert first == second != ""


def test_a_terminal_gets_colour_and_wrapping_unless_told_otherwise():
    assert "\x1b[1;31merror[rollout-deadlock]" in on_a_terminal("check", DEADLOCK)
    plain = on_a_terminal("check", DEADLOCK, NO_COLOR="1", COLUMNS="70")
    assert "\x1b" not in plain
    assert max(len(line) for line in plain.splitlines() if str(EXAMPLES) not in line and "|" not in line) <= 70


def test_users_text_cannot_act_on_the_terminal(tmp_path):
    escape = "\x1b]0;owned\x07\x1b[2J\x9b"
    file = tmp_path / f"app{escape}.yaml"
    file.write_text(DEADLOCK.read_text() + "---\n" + to_yaml(deployment("web", schedulerName="other", **{escape: 1})))
    runs = [
        invoke("check", file),
        invoke("simulate", file, "--do", f"drain {escape}"),
        invoke("explain", file, "--pod", escape),
        invoke("check", file, "--cluster", f"{escape}=1"),
    ]
    for result in runs:
        assert "owned" in result.output
        assert not set(result.output) & set("\x1b\x07\x9b")


def test_a_closed_pipe_is_no_failed_check():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "podplan", "check", DEADLOCK], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
