"""Entries in the config file. The sound one is the manual's."""

import re
from pathlib import Path

import pytest
import yaml

import podplan
from conformance import builders as b
from podplan._sources.operators.known import BUILT_IN
from tests.sources.operators.resources import THREE_NODES, apart, cnpg, placed, results
from tests.support.cli import invoke
from tests.support.files import write_yaml

ROOT = Path(__file__).parents[3]
CONFIG = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/operators.md").read_text(), re.DOTALL)[1]
(ENTRY,) = yaml.safe_load(CONFIG)["operators"]


def cache(**spec):
    return b.resource("cache.example.com/v1", "Cache", "hot", spec=spec)


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_yaml(tmp_path / "cache.yaml", cache(size=4, affinity=apart({"cache": "hot"})))
    return tmp_path / ".podplan.yaml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_entry_is_checked_and_fixed(config, encoding):
    config.write_text(CONFIG, encoding, newline="\r\n")
    flags = "cache.yaml", "--only", "unschedulable", "--cluster", THREE_NODES
    assert "error[unschedulable] Cache/default/hot" in invoke("check", *flags).stdout
    invoke("fix", *flags, "--write")
    assert "spread" in yaml.safe_load(Path("cache.yaml").read_text())["spec"]
    assert invoke("check", *flags).exit_code == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("quorum: majority", "quorum: most", "operators[0].quorum: expected majority"),
        ("quorum: majority", "qourum: 1", "operators[0].qourum: unknown key"),
        ("name: ${name}", "name:", "operators[0].budget.name: needs a value"),
        ("$first", "$frist", "operators[0].replicas.$frist: unknown key"),
        ("${spec.affinity}", "${sepc.affinity}", "the path 'sepc.affinity' must start with"),
        ("${spec.affinity}", "${spec.affinity", "is never closed"),
        ('["${count.all}", 1]', "1", "expected a list"),
        ("cache.example.com", "cache.example.com/v1", "without its version"),
    ],
)
def test_a_malformed_entry_gets_file_line_and_cause(config, old, new, message):
    config.write_text(CONFIG.replace(old, new))
    result = invoke("check", "cache.yaml")
    line = CONFIG[: CONFIG.index(old)].count("\n") + 1
    assert result.exit_code == 2
    assert f".podplan.yaml:{line}: " in result.stderr
    assert message in result.stderr


def test_the_python_api_takes_entries():
    assert placed(cache(), operators=[ENTRY]) == {"Cache/default/hot": 3}
    with pytest.raises(podplan.InputError, match="selector"):
        podplan.check(cache(), operators=[ENTRY | {"selector": {}}])


def test_an_entry_replaces_podplans():
    own = ENTRY | {"group": "postgresql.cnpg.io", "kind": "Cluster"}
    assert placed(cnpg(1), operators=[own]) == {"Cluster/default/pg": 3}


def test_a_field_that_the_entry_leaves_out_is_a_premise_of_its_own_set():
    entry = ENTRY | {"each": "${spec.pools}", "part": "${item.name}", "name": "${item.name}"}
    pools = [{"name": "a"}, {"name": "b", "nodeSelector": {"disk": "ssd"}}]
    first, second = results("unschedulable", cache(pools=pools), operators=[entry]).values()
    assert (first.verdict, second.verdict) == ("never", "unguarded")
    assert "spec.pools[1].nodeSelector" in second.premises[0]


def test_podplans_own_entries_are_valid_in_a_config_file():
    files = sorted((ROOT / "src/podplan/_sources/operators/table").iterdir())
    entries = [entry for file in files for entry in yaml.safe_load(file.read_text())]
    assert placed(cnpg(2), operators=entries) == {"Cluster/default/pg": 2}
    assert {(one["group"], one["kind"]) for one in entries} <= {(g, kind) for g in BUILT_IN for kind in BUILT_IN[g]}


def test_a_fault_that_no_field_of_the_resource_causes_is_put_down_to_the_entry():
    entry = {"group": "example.com", "kind": "Queue", "replicas": 1, "selector": {"app": "queue"}, "pod": {}}
    with pytest.raises(podplan.InputError, match=r"entry under `operators` .* spec.template.spec.containers: Required"):
        podplan.check(b.resource("example.com/v1", "Queue", "q", "default", spec={}), operators=[entry])
