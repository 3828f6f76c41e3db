import re
import shutil

import pytest

from tests.reports.gate.helpers import ROOT, SAMPLES, audit, refusal, unspread
from tests.support.files import write_yaml

WAIVED = "waived: Internal tools may be down."


@pytest.fixture
def configured(project):
    shutil.copy(SAMPLES / "config-1.yaml", project / ".podplan.yaml")
    shutil.copy(SAMPLES / "baseline-1.json", project / ".podplan-baseline.json")
    (project / "k8s").mkdir()
    write_yaml(project / "k8s" / "a.yaml", unspread("web"), unspread("tool-ci"))
    return project


def test_a_version_1_file_applies_from_anywhere_in_the_repository(configured, monkeypatch):
    expected = (0, {"web": "in the baseline", "tool-ci": WAIVED})
    assert audit() == expected
    monkeypatch.chdir(configured / "k8s")
    assert audit() == expected


def test_a_config_outside_the_repository_is_read_only_by_name(configured, monkeypatch):
    (configured / "k8s" / ".git").mkdir()
    monkeypatch.chdir(configured / "k8s")
    assert audit(".") == (0, {"web": None, "tool-ci": None})
    assert audit("--config", configured / ".podplan.yaml")[1]["tool-ci"] == WAIVED


def test_flags_override_it(configured):
    write_yaml(configured / "other.yaml", unspread("api"))
    assert audit("other.yaml") == (1, {"api": None})
    assert audit("other.yaml", "--no-strict")[0] == 0
    assert audit("k8s", "--no-config") == (0, {"web": None, "tool-ci": None})


def test_helm_values_go_only_to_charts(project, helm):
    (project / ".podplan.yaml").write_text("version: 1\nset: [name=chosen]\n")
    (project / "chart" / "templates").mkdir(parents=True)
    (project / "chart" / "Chart.yaml").write_text("apiVersion: v2\nname: c\nversion: 1.0.0\n")
    write_yaml(project / "chart" / "templates" / "a.yaml", unspread("{{ .Values.name }}"))
    assert audit("chart") == (0, {"chosen": None})
    assert audit(write_yaml(project / "plain.yaml", unspread("web"))) == (0, {"web": None})


def test_the_manuals_example_is_valid(configured):
    example = re.search(r"```yaml\n(version: 1.*?)```", (ROOT / "docs" / "gate.md").read_text(), re.DOTALL)[1]
    (configured / ".podplan.yaml").write_text(example)
    assert audit() == (1, {"web": "in the baseline", "tool-ci": None})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("version: 2\nnew: 1", ":1: version: the config has format 2, and this podplan reads up to 1"),
        ("strict: true", "not a podplan config"),
        ("", "not a podplan config"),
        ("version: one", ":1: version: must be a format version"),
        ("version: 1\nstrikt: true", ":2: strikt: unknown key"),
        ("version: 1\nkubeconfig: x", ":2: kubeconfig: unknown key"),
        ("version: 1\nfailOn: never", ":2: failOn:"),
        ("version: 1\nkubeVersion: 1.30", ":2: kubeVersion: expected a string"),
        ("version: 1\npaths: k8s", ":2: paths: expected a list"),
        ("version: 1\nwaivers:\n- {workload: '*', rule: one-zone}", ":3: waivers[0]: a waiver needs a reason"),
        ("version: 1\nwaivers:\n- {workload: web, rule: one-zone, reason: x}", "'web' is not an id"),
    ],
)
def test_a_bad_config_is_refused_with_its_line(project, text, words):
    (project / ".podplan.yaml").write_text(text)
    assert words in refusal("audit", "a.yaml")
