"""The lessons that people type into kubectl."""

import os
import re
import subprocess
import sys
import sysconfig
import time

from tests.support.files import ROOT

TUTORIAL = ROOT / "docs" / "tutorial.md"


def environment(sandbox):
    path = os.pathsep.join((sysconfig.get_path("scripts"), os.environ["PATH"]))
    own = {"KUBECONFIG": str(sandbox.kubeconfig), "KUBECACHEDIR": str(sandbox.folder / "cache")}
    return os.environ | own | {"PATH": path, "LC_ALL": "C.UTF-8"}


def plain(text):
    return " ".join(re.sub(r"(?<= )\d+[smh](\d+s)?(?=\s|$)", "AGE", text).split())


def is_as_shown(shown, output):
    return re.fullmatch(".*".join(re.escape(part.strip()) for part in plain(shown).split("...")), plain(output))


def test_the_tutorial_prints_what_it_shows(start, kubectl, tmp_path):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", TUTORIAL.read_text(), re.DOTALL | re.MULTILINE)
    sandbox = start(*re.fullmatch(r"podplan sandbox (.*) -- bash\n", blocks[0][1])[1].split())
    options = {"shell": True, "cwd": tmp_path, "env": environment(sandbox), "text": True, "timeout": 120}
    for language, text in blocks[1:]:
        if language == "yaml":
            (tmp_path / text.split()[1]).write_text(text)
            continue
        for command, shown in (step.split("\n", 1) for step in re.split(r"(?m)^\$ ", text)[1:]):
            # A reader takes a moment between commands; here, one that only looks is repeated.
            deadline = time.monotonic() + (60 if re.match("kubectl (get|describe)", command) else 0)
            while not is_as_shown(shown, output := subprocess.check_output(f"({command}) 2>&1; true", **options)):
                assert time.monotonic() < deadline, f"$ {command}\n{output}"
                time.sleep(0.3)


def test_the_walkthroughs_pass(start, kubectl, shared):
    command = [sys.executable, shared / "walkthroughs"]
    done = subprocess.run(command, env=environment(start("--empty")), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.fullmatch(r"(\d+) of \1 lessons pass\n", done.stdout)
