"""A fix edits the resource, in a field that it has."""

import pytest
import yaml

from tests.sources.operators.resources import (
    THREE_NODES,
    apart,
    cnpg,
    elasticsearch,
    kafka,
    node_pool,
    node_set,
    prometheus,
    results,
    verdicts,
    zalando,
)
from tests.support.cli import invoke
from tests.support.files import to_yaml
from tests.support.repository import lay_out

CROWDED = {"podTemplate": {"spec": {"affinity": apart({"elasticsearch.k8s.elastic.co/cluster-name": "es"})}}}


@pytest.mark.parametrize(
    ("rule", "manifests", "written"),
    [
        ("drain-blocked", [zalando(1)], "numberOfInstances: 2"),
        ("unschedulable", [cnpg(4, affinity={"podAntiAffinityType": "required"})], "podAntiAffinityType: preferred"),
        ("unschedulable", [prometheus(replicas=4, affinity=apart({"prometheus": "main"}))], "topologySpread"),
        ("unschedulable", [elasticsearch(node_set("a", 4, **CROWDED))], "topologySpread"),
        (
            "drain-blocked",
            [kafka(template={"podDisruptionBudget": {"maxUnavailable": 0}}), node_pool("a", 1), node_pool("b", 1)],
            "maxUnavailable: 1",
        ),
        ("drain-blocked", [elasticsearch(node_set("m", 1, "master"), node_set("d", 1, "data"))], "maxUnavailable: 1"),
    ],
)
def test_fix_writes_to_the_resource(rule, manifests, written, tmp_path):
    file = tmp_path / "db.yaml"
    file.write_text(f"# Keep this.\n{to_yaml(*manifests)}")
    invoke("fix", file, "--write", "--only", rule, "--cluster", THREE_NODES)
    text = file.read_text()
    assert text.startswith("# Keep this.")
    assert written in text
    assert [one["kind"] for one in yaml.safe_load_all(text)] == [one["kind"] for one in manifests]
    assert set(verdicts(rule, file).values()) <= {"never", "unguarded"}


def test_check_offers_the_fix(tmp_path):
    (tmp_path / "db.yaml").write_text(to_yaml(cnpg(1)))
    (result,) = results("drain-blocked", tmp_path / "db.yaml").values()
    assert "+  instances: 2" in result.fixes[0].diff


def test_a_charts_value_makes_the_fix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out(
        {
            "db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0\n",
            "db/values.yaml": "instances: 1\n",
            "db/templates/db.yaml": to_yaml(cnpg("SIZE")).replace("SIZE", "{{ .Values.instances }}"),
        }
    )
    (result,) = results("drain-blocked", "db").values()
    assert result.fixes[0].values == {"instances": 2}
