"""Where the descheduler's policy is read from, what is wrong with one, and how `fix` writes to it."""

import json
from textwrap import indent

import pytest

import podplan
from conformance import builders as b
from tests.support import descheduler as d
from tests.support.cli import invoke
from tests.support.files import write_yaml

POLICY = """\
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: default  # The only one.
    pluginConfig:
      - name: DefaultEvictor
        args:
          nodeFit: false
      - name: RemoveDuplicates
    plugins:
      balance:
        enabled: [RemoveDuplicates]
"""
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: descheduler}\ndata:\n  policy.yaml: |\n"
LINES_BEFORE = {"bare": 0, "ConfigMap": 5}
ONLY = ("--only", "descheduler-loop")


def held(text, form):
    return text if form == "bare" else CONFIG_MAP + indent(text, "    ")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_yaml(tmp_path / "app.yaml", d.kivi_c5())
    return tmp_path


def checked(*arguments):
    return json.loads(invoke("check", *arguments, *ONLY, "-o", "json").stdout)


@pytest.mark.parametrize("form", LINES_BEFORE)
@pytest.mark.parametrize("way", [("policy.yaml",), ("--descheduler-policy", "policy.yaml")], ids=["input", "flag"])
def test_a_loop_points_at_the_plugin_and_fix_ends_it(folder, form, way):
    file = folder / "policy.yaml"
    file.write_text(held(POLICY, form))
    (result,) = checked("app.yaml", *way)["results"]
    assert result["evidence"][0]["location"] == {"file": "policy.yaml", "line": 9 + LINES_BEFORE[form]}
    assert invoke("fix", "app.yaml", *way, *ONLY, "--write").exit_code == 0
    assert file.read_text() == held(POLICY.replace("nodeFit: false", "nodeFit: true"), form)
    assert checked("app.yaml", *way)["results"][0]["verdict"] == "unguarded"


def test_the_config_file_names_a_policy(folder):
    (folder / "policy.yaml").write_bytes(POLICY.replace("\n", "\r\n").encode("utf-16"))
    (folder / ".podplan.yaml").write_text("version: 1\npaths: [app.yaml]\ndeschedulerPolicy: policy.yaml\n")
    assert checked()["results"][0]["verdict"] == "always"


def test_simulate_says_what_was_evicted(folder):
    (folder / "policy.yaml").write_text(POLICY)
    arguments = ("simulate", "app.yaml", "policy.yaml", "--do", "deschedule")
    assert "evicted 1 pod of ReplicaSet/default/web from node-3" in invoke(*arguments).stdout
    assert json.loads(invoke(*arguments, "-o", "json").stdout)["outcomes"][0]["evicted"] == {d.WEB: {"node-3": 1}}


@pytest.mark.parametrize("form", LINES_BEFORE)
@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("nodeFit: false", "nodeFit: maybe", 8, "expected true or false"),
        ("nodeFit: false", "nodeSelector: a==b==c", 8, "is not like a=b"),
        ("nodeFit: false", "minPodAge: soon", 8, "must be a duration"),
        ("nodeFit: false", "nodeFit: a: b", 8, ""),
        ("[RemoveDuplicates]", "[RemoveDuplicate]", 12, "did you mean RemoveDuplicates?"),
        ("balance:", "deschedule:", 12, "belongs under plugins.balance"),
        ("RemoveDuplicates", "HighNodeUtilization", 9, "needs a percentage"),
        ("v1alpha2", "v2", 1, "must be descheduler/v1alpha2"),
    ],
)
def test_a_malformed_policy_gets_file_line_and_cause(folder, form, old, new, line, cause):
    (folder / "policy.yaml").write_text(held(POLICY.replace(old, new), form))
    result = invoke("check", "app.yaml", "policy.yaml")
    assert result.exit_code == 2
    assert f"policy.yaml:{line + LINES_BEFORE[form]}" in result.stderr
    assert cause in " ".join(result.stderr.split())


def test_a_named_file_must_hold_a_policy():
    assert "must hold one DeschedulerPolicy" in invoke("check", "app.yaml", "--descheduler-policy", "app.yaml").stderr


@pytest.mark.parametrize(
    ("old", "new"), [("nodeFit: false", "nodeFits: true"), ("nodeFit:", "nodeFits:"), ("v1alpha2", "v1alpha1")]
)
def test_what_is_not_modelled_is_listed(folder, old, new):
    (folder / "policy.yaml").write_text(POLICY.replace(old, new))
    (gap,) = checked("app.yaml", "policy.yaml")["notChecked"]
    assert gap["object"] == "DeschedulerPolicy"
    assert "nodeFits" in gap["why"] or "only descheduler/v1alpha2" in gap["why"]


def test_a_descheduler_without_its_policy_is_listed(folder):
    containers = [{"name": "main", "image": "registry.k8s.io/descheduler/descheduler:v0.34.0"}]
    cluster = write_yaml(folder / "cluster.yaml", d.kivi_c5(), b.deployment("evener", containers=containers))
    (gap,) = podplan.check(cluster=cluster, only=["unschedulable"]).not_checked
    assert gap.object == "Deployment/default/evener"
    assert "--descheduler-policy" in gap.why
    (folder / "policy.yaml").write_text(POLICY)
    assert podplan.check(cluster=cluster, only=["unschedulable"], descheduler_policy="policy.yaml").not_checked == ()


@pytest.mark.usefixtures("helm")
def test_a_policy_that_a_chart_renders_is_fixed_through_its_values(folder):
    (folder / "chart/templates").mkdir(parents=True)
    (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: evener\nversion: 1.0.0\n")
    header, _, profiles = POLICY.partition("profiles:")
    template = CONFIG_MAP + indent(header, "    ") + "{{ toYaml .Values.policy | indent 4 }}\n"
    (folder / "chart/templates/policy.yaml").write_text(template)
    values = "policy:\n" + indent(f"profiles:{profiles}", "  ")
    (folder / "values.yaml").write_text(values)
    assert invoke("fix", "app.yaml", "chart", "--values", "values.yaml", *ONLY, "--write").exit_code == 0
    assert (folder / "values.yaml").read_text() == values.replace("nodeFit: false", "nodeFit: true")


def test_a_plan_shows_the_loop_that_a_changed_policy_brings(folder):
    for side, text in (("old", POLICY.replace("nodeFit: false", "nodeFit: true")), ("new", POLICY)):
        (folder / side).mkdir()
        write_yaml(folder / side / "app.yaml", d.kivi_c5())
        (folder / side / "policy.yaml").write_text(text)
    plan = json.loads(invoke("plan", "new", "--base", "old", *ONLY, "-o", "json").stdout)
    assert [(one["verdict"], one["before"], one["status"]) for one in plan["results"]] == [
        ("always", "unguarded", "new")
    ]
    assert plan["otherChanges"][0]["object"] == "DeschedulerPolicy"
