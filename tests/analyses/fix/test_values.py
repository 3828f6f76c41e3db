"""A chart is fixed through its values."""

import json
import shlex
import subprocess

import pytest
import yaml

import podplan
from tests.analyses.fix.charts import (
    DEADLOCK,
    MAKE_WAY,
    RECREATE,
    ROLLING,
    TYPE_ONLY,
    UNEVEN,
    WHOLE_STRATEGY,
    chart,
    contents,
    cure,
    template,
    write_files,
)
from tests.analyses.fix.helpers import WEB, plan_of, result_of
from tests.support.cli import invoke

pytestmark = pytest.mark.usefixtures("helm")

PRESET = """\
      affinity:
        podAntiAffinity:
          {{- if eq .Values.antiAffinity "hard" }}
          requiredDuringSchedulingIgnoredDuringExecution:
          - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 1
            podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}
          {{- end }}
"""
SPREAD_AS_TEXT = """\
      {{- with .Values.web.topologySpreadConstraints }}
      topologySpreadConstraints: {{- tpl . $ | nindent 8 }}
      {{- end }}
"""
SPREAD_WITH_SELECTOR = """\
      topologySpreadConstraints:
      {{- range .Values.web.topologySpreadConstraints }}
      - {{ toYaml . | nindent 8 | trim }}
        labelSelector: {matchLabels: {app: web}}
      {{- end }}
"""
BUDGET = """\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  {{- if .Values.pdb.minAvailable }}
  minAvailable: {{ .Values.pdb.minAvailable }}
  {{- end }}
"""
MAX_UNAVAILABLE = """\
  {{- with .Values.pdb.maxUnavailable }}
  maxUnavailable: {{ . }}
  {{- end }}
"""


@pytest.fixture
def values(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("# Mine.\nimage: other  # Pinned.\n")
    return file


def fix_of(path, rule="rollout-deadlock", **inputs):
    return result_of(podplan.check(path, only=[rule], **{"cluster": "nodes=3"} | inputs), rule).fixes[0]


def test_one_value_cures_two_workloads_and_goes_into_the_last_values_file(tmp_path, values):
    shop = chart(tmp_path / "shop", web=template(TYPE_ONLY), jobs=template(TYPE_ONLY, "jobs"))
    write_files(tmp_path, {"first.yaml": ROLLING})
    plan, changed = cure(tmp_path, shop, "-f", tmp_path / "first.yaml", "-f", values, *DEADLOCK)
    assert changed == {"mine.yaml": "# Mine.\nimage: other  # Pinned.\nupdateStrategy:\n  type: Recreate\n"}
    assert {one["workload"]: one["fixes"][0]["values"] for one in plan["fixed"]} == dict.fromkeys(
        (WEB, "Deployment/default/jobs"), RECREATE
    )
    assert plan["patches"] == []


@pytest.mark.parametrize(
    ("text", "defaults", "expected"),
    [
        (template(WHOLE_STRATEGY), "strategy: {}", MAKE_WAY),
        (
            template("  strategy:\n    rollingUpdate: {maxUnavailable: {{ .Values.rollout.spare }} }\n"),
            "rollout: {spare: 0}",
            {"rollout": {"spare": 1}},
        ),
        (
            template("  {{- if .Values.stopFirst }}\n  strategy: {type: Recreate}\n  {{- end }}\n"),
            "stopFirst: false",
            {"stopFirst": True},
        ),
        (
            template("  {{- with .Values.web }}\n  strategy: {type: {{ .strategy }} }\n  {{- end }}\n"),
            "db: {strategy: RollingUpdate}\nweb: {strategy: RollingUpdate}",
            {"web": {"strategy": "Recreate"}},
        ),
        (template(pod=PRESET), "antiAffinity: hard", {"antiAffinity": "soft"}),
    ],
    ids=["a map", "any name", "a switch", "a relative name", "a preset"],
)
def test_it_finds_values_of_many_shapes(tmp_path, text, defaults, expected):
    assert fix_of(chart(tmp_path / "shop", defaults, web=text)).values == expected


@pytest.mark.parametrize("pod", [SPREAD_AS_TEXT, SPREAD_WITH_SELECTOR], ids=["as text", "without a selector"])
def test_a_new_rule_is_written_as_the_chart_takes_it(tmp_path, values, pod):
    shop = chart(tmp_path / "shop", "web: {topologySpreadConstraints: }", web=template(pod=pod))
    cluster = write_files(tmp_path, {"nodes.yaml": UNEVEN}) / "nodes.yaml"
    plan, changed = cure(tmp_path, shop, "-f", values, "--cluster", cluster, "--only", "zone-outage")
    assert [one["rule"] for one in plan["fixed"]] == ["zone-outage"]
    assert result_of(podplan.check(shop, values=[values], cluster=cluster), "zone-outage").verdict == "never"
    assert ("topologySpreadConstraints: |-" in changed["mine.yaml"]) == (pod is SPREAD_AS_TEXT)
    assert ("labelSelector" in changed["mine.yaml"]) == (pod is SPREAD_AS_TEXT)


@pytest.mark.parametrize(
    ("text", "expected"),
    [(BUDGET + MAX_UNAVAILABLE, {"maxUnavailable": 1, "minAvailable": None}), (BUDGET, {"minAvailable": 2})],
    ids=["either field", "one field"],
)
def test_a_budget_is_loosened_with_the_fields_that_the_chart_offers(tmp_path, text, expected):
    shop = chart(tmp_path / "shop", "pdb: {minAvailable: 3}", web=template(pod=""), budget=text)
    assert fix_of(shop, "drain-blocked").values == {"pdb": expected}


@pytest.mark.parametrize(
    ("defaults", "after"),
    [("pdb: {}", "  maxUnavailable: 1\n"), ("pdb: {minAvailable: 1}", "  minAvailable: null\n  maxUnavailable: 1\n")],
    ids=["removed", "null against a default"],
)
def test_a_value_is_taken_away_in_the_plainest_way(tmp_path, values, defaults, after):
    shop = chart(tmp_path / "shop", defaults, web=template(pod=""), budget=BUDGET + MAX_UNAVAILABLE)
    values.write_text("pdb:\n  minAvailable: 3\n")
    assert cure(tmp_path, shop, "-f", values, "--only", "drain-blocked")[1] == {"mine.yaml": f"pdb:\n{after}"}


def test_an_entry_of_a_map_that_the_chart_ranges_over(tmp_path, values):
    spec = '  strategy: {type: {{ $one.strategy | default "RollingUpdate" }} }\n'
    text = "{{ range $name, $one := .Values.apps }}\n---\n" + template(spec, "web") + "{{ end }}"
    values.write_text("apps: {web: {port: 80}}")
    fix = fix_of(chart(tmp_path / "shop", "apps: {}", web=text), values=[values])
    assert fix.values == {"apps": {"web": {"strategy": "Recreate"}}}


def test_a_subchart_under_an_alias_in_an_archive(tmp_path, helm):
    about = "dependencies: [{name: shop, version: 1.0.0, alias: front}]\n"
    parent = chart(tmp_path / "parent", "", about, notes="")
    for folder, destination in ((chart(tmp_path / "shop"), parent / "charts"), (parent, tmp_path)):
        subprocess.run([helm, "package", folder, "--destination", destination], check=True, capture_output=True)
    assert fix_of(tmp_path / "parent-1.0.0.tgz").helm_flags == "--set front.updateStrategy.type=Recreate"


def test_random_secrets_are_no_side_effect(tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {key: x{{ randAlpha 20 }} }\n"
    settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: mode}\ndata: {{ toJson .Values.updateStrategy }}\n"
    noisy = "x{{ randAlpha 20 }}"
    other = template(name="other", annotation=noisy, pod="")
    shop = chart(tmp_path / "shop", web=template(TYPE_ONLY, annotation=noisy), other=other, key=secret, mode=settings)
    fix = fix_of(shop)
    assert fix.values == RECREATE
    assert fix.trade_offs == ("The values change ConfigMap/mode, which podplan does not check.",)


@pytest.mark.parametrize(
    "other",
    [
        template(name="other", replicas='{{ if eq .Values.updateStrategy.type "Recreate" }}4{{ else }}1{{ end }}'),
        '{{ if ne .Values.updateStrategy.type "Recreate" }}\n' + template(name="other", pod="") + "{{ end }}",
        '{{ if eq .Values.updateStrategy.type "Recreate" }}{{ fail "no" }}{{ end }}',
    ],
    ids=["harms another", "removes another", "does not render"],
)
def test_a_value_that_breaks_something_is_not_taken(tmp_path, values, other):
    shop = chart(tmp_path / "shop", web=template(TYPE_ONLY), other=other)
    before = contents(tmp_path)
    done = invoke("fix", shop, "-f", values, "--write", *DEADLOCK)
    assert (done.exit_code, contents(tmp_path)) == (1, before)
    assert "web.yaml, as podplan found no value of the chart" in done.stdout


def test_with_no_values_file_it_says_what_to_pass(tmp_path):
    shop = chart(tmp_path / "shop")
    before = contents(tmp_path)
    done = invoke("fix", shop, "--write", "-o", "json", *DEADLOCK)
    assert (done.exit_code, contents(tmp_path)) == (1, before)
    (patch,) = json.loads(done.stdout)["patches"]
    assert (patch["values"], patch["helmFlags"]) == (RECREATE, "--set updateStrategy.type=Recreate")
    assert patch["helmFlags"] in invoke("check", shop, *DEADLOCK).stdout
    assert invoke("check", shop, *shlex.split(patch["helmFlags"]), *DEADLOCK).exit_code == 0


def test_a_value_that_a_flag_would_override_is_not_written(tmp_path, values):
    flags = ("-f", values, "--set", "a=b,updateStrategy.type=RollingUpdate", "--write")
    plan = plan_of(chart(tmp_path / "shop"), *flags, *DEADLOCK)
    assert plan["written"] == []
    assert plan["patches"][0]["editIn"].endswith("must take the place of updateStrategy.type=RollingUpdate")


def test_a_file_that_would_change_another_release_is_not_written(tmp_path, values):
    shop, blog = chart(tmp_path / "shop"), chart(tmp_path / "blog", blog=template(TYPE_ONLY, "blog", pod=""))
    plan = plan_of(shop, blog, "-f", values, "--write", *DEADLOCK)
    assert (plan["written"], plan["patches"][0]["values"]) == ([], RECREATE)
    assert f"they would change {blog}" in plan["patches"][0]["editIn"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"updateStrategy:\n  type: Recreate\n"),
        (b"# Nothing yet.", b"# Nothing yet.\nupdateStrategy:\n  type: Recreate\n"),
        (b"---\r\n{}\r\n", b"---\r\nupdateStrategy:\r\n  type: Recreate\r\n"),
        (b"updateStrategy: {}  # Why.\nz: 1", b"updateStrategy:  # Why.\n  type: Recreate\nz: 1"),
        (b"# Why.\r\nz: 1", b"# Why.\r\nz: 1\r\nupdateStrategy:\r\n  type: Recreate"),
        (b'{"a": 1}', b'{"a": 1, "updateStrategy": {"type": "Recreate"}}'),
        tuple(
            f"updateStrategy:\r\n    type: '{one}' # é\r\n".encode("utf-8-sig") for one in ("RollingUpdate", "Recreate")
        ),
    ],
    ids=["empty", "a comment", "an empty map", "an empty value", "an unended line", "JSON", "a mark and CRLF"],
)
def test_the_values_file_keeps_its_form(tmp_path, values, before, after):
    values.write_bytes(before)
    assert invoke("fix", chart(tmp_path / "shop"), "-f", values, "--write", *DEADLOCK).exit_code == 0
    assert values.read_bytes() == after


def test_check_renders_a_bounded_number_of_times_and_says_when_it_stops(tmp_path, monkeypatch):
    monkeypatch.setattr("podplan._analyses.fix.suggest._MOST_RENDERS", 0)
    report = podplan.check(chart(tmp_path / "shop"), cluster="nodes=3", only=["rollout-deadlock"])
    (fix,) = result_of(report, "rollout-deadlock").fixes
    assert (fix.values, fix.edit_in.endswith("or the chart's values")) == (None, True)
    assert any("cut short" in note for note in report.assumptions)


def test_a_config_file_cannot_send_values_out_of_the_repository(tmp_path, values):
    config = write_files(
        tmp_path / "repository", {".podplan.yaml": yaml.safe_dump({"version": 1, "values": [str(values)]})}
    )
    shop, before = chart(config / "shop"), values.read_bytes()
    plan = plan_of(shop, "--config", config / ".podplan.yaml", "--write", *DEADLOCK)
    assert values.read_bytes() == before
    assert plan["patches"][0]["editIn"].endswith("is outside the repository")
