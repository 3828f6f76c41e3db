"""Bad input ends with status 2 and the file, line, field and cause on stderr."""

import pytest

from conformance.builders import deployment, nodes, resource
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import to_yaml

GOOD_FILE = EXAMPLES / "rollout-deadlock.yaml"
GOOD = GOOD_FILE.read_text()
COMMANDS = [["check"], ["simulate"], ["explain", "--pod", "Deployment/default/checkout"]]


def line_of(text):
    return GOOD[: GOOD.index(text)].count("\n") + 1


def refusal(*args, stdin=None):
    result = invoke(*args, stdin=stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    return result.stderr


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("replicas: 2", "replicas: two", "spec.replicas"),
        ("cpu: 250m", "cpu: 250x", "cpu"),
        ("maxSkew: 1", "maxSkew: 0", "maxSkew"),
        ("whenUnsatisfiable: DoNotSchedule", "whenUnsatisfiable: Never", "ScheduleAnyway"),
        ("image: valkey/valkey:8", "image: {{ .Values.image }}", "helm"),
        ("  serviceName: sessions", "\tserviceName: sessions", "tab"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, before, after, said):
    file = tmp_path / "app.yaml"
    file.write_text(GOOD.replace(before, after, 1))
    stderr = refusal("check", file)
    assert stderr.startswith(f"error: {file}:{line_of(before)}: ")
    assert said.lower() in stderr.lower()


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_all_faults_come_at_once(command):
    stderr = refusal(*command, "-", "absent.yaml", stdin=GOOD.replace("maxSkew: 1", "maxSkew: 0"))
    assert [line.split(":")[1].strip() for line in stderr.splitlines()] == ["<stdin>", "<stdin>", "absent.yaml"]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_input_with_no_workload_is_no_pass(command):
    assert "no workload" in refusal(*command, "-", stdin=to_yaml(nodes(3), resource("v1", "ConfigMap", "settings")))
    assert "empty" in refusal(*command, "-", stdin="")
    assert "PATH" in refusal(*command)


def test_a_custom_resource_alone_is_named_as_not_checked():
    clones = deployment("web") | {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}
    assert "not checked: CloneSet/default/web" in refusal("check", "-", stdin=to_yaml(clones))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--only", "rollout"], "rollout-deadlock"),
        (["--workload", "Deployment/default/nope"], "Deployment/default/nope"),
        (["--kube-version", "1.12"], "1.12 is not supported"),
        (["--kube-version", "latest"], "not a Kubernetes version"),
        (["--cluster", "absent.yaml"], "absent.yaml"),
        (["--cluster", "x" * 5000], "xxx"),
        (["--cluster", "nodes=3", "--live"], "not both"),
        (["--context", "prod"], "without --live"),
        (["--scheduler-config", GOOD_FILE], "KubeSchedulerConfiguration"),
        (["--budget", "nan"], "--budget"),
        (["--seed", "-1"], "--seed"),
        (["--set", "a=b"], "Helm chart"),
        (["-n", "Not A Name"], "Not A Name"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_flag(flags, said):
    assert said in refusal("check", GOOD_FILE, *flags)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ("reboot node-1", "reboot"),
        ("", "step"),
        ("drain node-9", "node-9"),
        ("zone-down mars", "mars"),
        ("restart Deployment/default/nope", "nope"),
        ("scale Deployment/default/checkout many", "many"),
        ("apply absent.yaml", "absent.yaml"),
    ],
)
def test_a_bad_step(step, said):
    assert said in refusal("simulate", GOOD_FILE, "--do", step)


def test_a_misspelt_command_gets_a_suggestion():
    assert "Did you mean 'check'?" in refusal("chek")


def test_the_installed_program_prints_no_traceback(run_podplan):
    done = run_podplan("check", "-", stdin=b"\x00\xff\xfe{[")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: <stdin>")
    assert "Traceback" not in done.stderr
