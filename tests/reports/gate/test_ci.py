"""The pre-commit hooks and the GitHub Action, run as their hosts run them."""

import json
import os
import re
import shlex
import subprocess
import sysconfig
import tomllib

import pytest
import yaml

from conformance.builders import deployment
from conformance.plane.programs import TOOLS
from tests.reports.gate.helpers import ROOT, unspread
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.git import commit, git, isolate_git
from tests.support.programs import pinned_program
from tests.support.repository import lay_out

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
HOOKS = {hook["id"]: hook for hook in yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())}


@pytest.mark.parametrize(
    ("hook", "bad"), [("podplan-audit", unspread("web")), ("podplan-check", deployment("web", requests={"cpu": "9"}))]
)
def test_a_hook_fails_on_a_finding_in_the_configs_paths(project, hook, bad):
    (project / ".podplan.yaml").write_text("version: 1\npaths: [web.yaml]\ncluster: zones=3,nodes=3,cpu=4\n")
    program, *args = shlex.split(HOOKS[hook]["entry"])
    assert program == "podplan"
    assert re.search(HOOKS[hook]["files"], "web.yaml")
    for workload, status in ((deployment("web"), 0), (bad, 1)):
        write_yaml(project / "web.yaml", workload)
        assert invoke(*args).exit_code == status


def run_step(step, env):
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(shell, env=env, capture_output=True, text=True)


@pytest.fixture
def run_action(project, tmp_path_factory):
    """Runs the last step, with the podplan under test where the step before it installs one."""
    runner_temp = tmp_path_factory.mktemp("runner")
    (runner_temp / "podplan").mkdir()
    (runner_temp / "podplan" / "bin").symlink_to(sysconfig.get_path("scripts"))
    step = ACTION["runs"]["steps"][-1]

    def run(event=(), **given):
        inputs = {
            f"${{{{ inputs.{name} }}}}": given.get(name, spec["default"]) for name, spec in ACTION["inputs"].items()
        }
        inputs["${{ steps.install.outputs.library-path }}"] = os.environ.get("LD_LIBRARY_PATH", "")
        env = os.environ | {name: inputs.get(text, "") for name, text in step["env"].items()} | dict(event)
        env |= {"RUNNER_TEMP": str(runner_temp), "GITHUB_OUTPUT": str(runner_temp / "output")}
        env |= {"GITHUB_STEP_SUMMARY": str(runner_temp / "summary")}
        return run_step(step, env)

    run.summary = runner_temp / "summary"
    return run


def test_the_action_fails_the_job_and_still_writes_the_report(project, run_action):
    names = ["my $(touch made) *.yaml", "-b.yaml"]
    for name, workload in zip(names, ("web", "api"), strict=True):
        write_yaml(project / name, unspread(workload))
    done = run_action(
        command="audit", paths="\n".join(names) + "\n", args="--strict\n--only=no-spread", format="sarif", report="a b"
    )
    assert done.returncode == 1, done.stderr
    assert "warning[no-spread] Deployment/default/web" in done.stdout
    assert len(json.loads((project / "a b").read_text())["runs"][0]["results"]) == 2
    assert not (project / "made").exists()
    assert run_action.summary.read_text().startswith("## podplan: Failed")


@pytest.mark.parametrize(("checked_out", "base"), [("merged", ""), ("topic", ""), ("topic", "origin/main...")])
def test_the_action_plans_a_pull_request_from_a_shallow_clone(project, run_action, monkeypatch, checked_out, base):
    isolate_git(monkeypatch)
    git("init", "--quiet", "--initial-branch=main")
    commit({"web.yaml": deployment("web")})
    event = {"EVENT_BASE": git("rev-parse", "HEAD").strip()}
    git("checkout", "--quiet", "-b", "topic")
    commit({"web.yaml": deployment("web", 2)})
    event["EVENT_HEAD"] = git("rev-parse", "HEAD").strip()
    git("checkout", "--quiet", "main")
    commit({"db.yaml": deployment("db")})
    git("checkout", "--quiet", "-b", "merged")
    git("merge", "--quiet", "--no-edit", "topic")
    git("clone", "--quiet", "--depth=1", f"--branch={checked_out}", project.as_uri(), "clone")
    monkeypatch.chdir("clone")
    done = run_action(event, command="plan", base=base, args="--only=unschedulable")
    assert done.stdout.endswith("Passed: 1 to change; no new findings.\n"), done.stderr
    assert "replicas 1 → 2" in run_action.summary.read_text()


def test_a_base_that_cannot_be_fetched_does_not_become_the_last_fetch(project, run_action, monkeypatch):
    isolate_git(monkeypatch)
    git("init", "--quiet", "--initial-branch=main")
    commit({"web.yaml": deployment("web")})
    git("remote", "add", "origin", project.as_uri())
    git("fetch", "--quiet", "origin", "main")
    done = run_action(command="plan", base="./missing")
    assert done.returncode == 2
    assert "'./missing' is neither a path nor a revision" in done.stderr


def test_the_action_runs_only_the_gates(run_action):
    done = run_action(command="fix")
    assert (done.returncode, done.stderr) == (2, "The input 'command' must be plan, check or audit.\n")


def test_no_input_is_pasted_into_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]


@pytest.mark.parametrize("inherited", ["", "/opt/other"])
def test_each_python_of_the_action_can_find_its_library(tmp_path, inherited):
    """A script stands in for each Python. `.ci/try-installed` runs the step with a real one."""
    for folder in ("tool cache", "podplan"):
        python = tmp_path / folder / "bin" / "python"
        python.parent.mkdir(parents=True)
        python.write_text('#!/bin/sh\necho "$LD_LIBRARY_PATH"\n')
        python.chmod(0o700)
    _, install, run = ACTION["runs"]["steps"]
    env = {"PYTHON": f"{tmp_path}/tool cache/bin/python", "RUNNER_TEMP": str(tmp_path), "LD_LIBRARY_PATH": inherited}
    done = run_step(install, os.environ | env | {"GITHUB_OUTPUT": str(tmp_path / "output")})
    path = f"{tmp_path}/tool cache/lib:{inherited}".rstrip(":")
    assert set(done.stdout.splitlines()) == {path}
    name, value = (tmp_path / "output").read_text().rstrip().split("=", 1)
    assert (run["env"]["LD_LIBRARY_PATH"], value) == (f"${{{{ steps.{install['id']}.outputs.{name} }}}}", path)


def locked(file, *wanted):
    """The pins, with their hashes, of the wanted packages and of all that those need. By default, all the pins."""
    entries = [entry.partition("# via") for entry in re.split(r"\n(?=\w)", (ROOT / file).read_text())[1:]]
    entries = [(pin.partition("==")[0], pin.strip(), set(users.split())) for pin, _, users in entries]
    names = {re.match(r"[\w-]+", one)[0].lower() for one in wanted} or {name for name, _, _ in entries}
    while more := {name for name, _, users in entries if users & names} - names:
        names |= more
    assert names <= {name for name, _, _ in entries}
    return {pin for name, pin, _ in entries if name in names}


def test_the_action_installs_what_is_tested_and_no_tool_for_development():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    to_run = locked("requirements.lock", *project["project"]["dependencies"])
    to_build = locked("action.lock", *project["build-system"]["requires"])
    assert locked("action.lock") == to_run | to_build


def documented_workflows():
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    return [block.replace("OWNER/podplan@REVISION", "./") for block in blocks if "OWNER/podplan" in block]


def action_as_a_workflow():
    """actionlint reads an action's inputs and outputs, but checks steps only in a workflow."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}})


def test_actionlint_passes_the_action_and_the_documented_workflows(project):
    actionlint, shellcheck = (pinned_program(name, TOOLS / "linters/bin") for name in ("actionlint", "shellcheck"))
    plan, scan = documented_workflows()
    workflows = {"plan": plan, "scan": scan, "action": action_as_a_workflow()}
    lay_out({f".github/workflows/{name}.yml": text for name, text in workflows.items()})
    lay_out({"action.yml": (ROOT / "action.yml").read_text()})
    done = subprocess.run([actionlint, f"-shellcheck={shellcheck}", "-pyflakes="], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
