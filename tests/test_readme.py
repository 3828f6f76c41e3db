"""The README's commands work, and the manual's links lead somewhere."""

import json
import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell(command):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    arguments = ["bash", "-o", "pipefail", "-c", command]
    return subprocess.run(arguments, cwd=ROOT, env=os.environ | {"PATH": path}, capture_output=True, text=True)


@pytest.mark.parametrize("position", range(2), ids=["plan", "outage"])
def test_the_first_commands_print_what_the_readme_shows(position):
    command = re.findall(r"\.venv/bin/(podplan [^`\n]*)", README)[position]
    shown = re.findall(r"```text\n(.*?)```", README, re.S)[position]
    done = shell(command)
    assert done.returncode == 1
    assert re.search(".*".join(map(re.escape, shown.split("  ...\n"))), done.stdout, re.S)


@pytest.mark.parametrize("command", re.findall(r"^\$ (.*)", README, re.M))
def test_each_other_command_runs(command, request):
    for program in {"helm", "kubectl"} & set(command.split()):
        request.getfixturevalue(program)
    done = shell(command)
    assert done.returncode in (0, 1)
    assert done.stdout
    assert "Traceback" not in done.stderr


def test_the_finding_on_the_page_about_verdicts_is_printed_and_replays():
    page = (ROOT / "docs" / "verdicts.md").read_text()
    (check, shown), (simulate, _) = re.findall(r"^\$ (.*?)\n(.*?)```", page, re.S | re.M)
    assert shell(check).stdout.startswith(shown.removesuffix("...\n"))
    (result,) = json.loads(shell(f"{check} -o json").stdout)["results"]
    assert shlex.split(simulate)[3:] == result["replay"]
    assert shell(simulate).returncode == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w\- ]", "", one.lower()).replace(" ", "-") for one in headings}
