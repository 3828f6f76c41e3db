"""The pre-commit hooks and the GitHub Action, run as their hosts run them."""

import json
import os
import re
import shlex
import subprocess
import sysconfig

import pytest
import yaml

from conformance.builders import deployment
from tests.reports.gate.helpers import ROOT, unspread
from tests.support.cli import invoke
from tests.support.files import write_yaml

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


@pytest.fixture
def run_action(project, tmp_path_factory):
    """Runs the last step, with the podplan under test where the step before it installs one."""
    runner_temp = tmp_path_factory.mktemp("runner")
    (runner_temp / "podplan").mkdir()
    (runner_temp / "podplan" / "bin").symlink_to(sysconfig.get_path("scripts"))
    step = ACTION["runs"]["steps"][-1]

    def run(**given):
        inputs = {
            f"${{{{ inputs.{name} }}}}": given.get(name, spec["default"]) for name, spec in ACTION["inputs"].items()
        }
        env = (
            os.environ | {name: inputs[text] for name, text in step["env"].items()} | {"RUNNER_TEMP": str(runner_temp)}
        )
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(shell, env=env, capture_output=True, text=True)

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


def test_the_action_runs_only_the_two_gates(run_action):
    done = run_action(command="fix")
    assert (done.returncode, done.stderr) == (2, "The input 'command' must be check or audit.\n")


def test_no_input_is_pasted_into_a_script():
    assert not [step for step in ACTION["runs"]["steps"] if "${{" in step.get("run", "")]
