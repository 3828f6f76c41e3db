import json
import re

import pytest

from conformance import builders as b
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import ROOT, write_yaml
from tests.support.services import ZONE, even, store, with_quorum

CLUSTER = ("--cluster", "zones=3,nodes=6")
PINNED = b.deployment("pinned", 2, nodeSelector={ZONE: "zone-b"})


@pytest.fixture
def outage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *objects, flags=(): invoke("outage", write_yaml(tmp_path / "app.yaml", *objects), *CLUSTER, *flags)


def test_the_table_has_the_worst_service_first(outage):
    done = outage(even(), store(), PINNED)
    assert done.exit_code == 1
    assert [" ".join(line.split()) for line in done.stdout.splitlines()[:4]] == [
        "service zone-a zone-b zone-c worst node",
        "Deployment/default/pinned fine 2→2 of 2 down 0→0 of 2 fine 2→2 of 2 fine 1→2 of 2",
        "StatefulSet/default/db degraded 2→2 of 3 degraded 2→2 of 3 degraded 2→2 of 3 fine 2→3 of 3",
        "Deployment/default/web fine 2→3 of 3 fine 2→3 of 3 fine 2→3 of 3 fine 2→3 of 3",
    ]


def test_the_manual_shows_what_the_example_prints():
    command, shown = re.search(r"\$ podplan (.*?)\n(.*?)\.\.\.", (ROOT / "docs/outage.md").read_text(), re.S).groups()
    assert invoke(*command.replace("examples", str(EXAMPLES)).split()).stdout.startswith(shown)


def test_neither_a_lone_replica_nor_a_degraded_store_fails_the_command(outage):
    done = outage(b.deployment("lone"), store(), flags=("-o", "json"))
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["schemaVersion"]) == (0, 1)
    first = answer["outages"][0]
    expected = {"name": "StatefulSet/default/db", "workloads": ["StatefulSet/default/db"], "impact": "degraded"}
    assert (first["lost"], first["kind"], first["services"][0]["impact"]) == ("zone-a", "zone", "down")
    assert first["services"][1].items() >= (expected | {"replicas": 3, "left": 2, "recovered": 2}).items()


def test_a_sampled_case_is_marked(outage):
    done = outage(b.deployment("web", 12), store(), flags=("-o", "markdown"))
    assert "| `Deployment/default/web` | fine\\* " in done.stdout
    assert "may also be down: no proof keeps" in done.stdout
    assert "1 service is sure to stay up. 1 service stayed up, but with no proof." in done.stdout


def test_no_time_is_no_pass(outage):
    done = outage(even(), flags=("--budget", "0"))
    assert (done.exit_code, "Not decided" in done.stdout) == (3, True)


@pytest.mark.parametrize("command", ["outage", "check"])
@pytest.mark.parametrize("value", ["most", "0", "-1", "1.5", ""])
def test_a_bad_quorum_is_refused_with_its_line(tmp_path, command, value):
    file = write_yaml(tmp_path / "db.yaml", with_quorum(store(), value))
    line = next(number for number, text in enumerate(file.read_text().splitlines(), 1) if "quorum" in text)
    done = invoke(command, file, *CLUSTER)
    assert done.exit_code == 2
    assert f"db.yaml:{line}" in done.stderr
    assert "expected majority, or a number from 1 up" in done.stderr


@pytest.mark.parametrize(
    ("entry", "status", "words"),
    [
        ("StatefulSet/default/db: 3", 1, "needs 3 of 3 replicas"),
        ("StatefulSet/default/db: most", 2, ".podplan.yaml:3"),
        ("db: 3", 2, "is not an id"),
    ],
)
def test_the_config_file_gives_quorums(outage, tmp_path, entry, status, words):
    (tmp_path / ".podplan.yaml").write_text(f"version: 1\nquorums:\n  {entry}\n")
    done = outage(store())
    assert done.exit_code == status
    assert words in done.output


def test_each_environment_has_its_own_outages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, replicas in (("dev", 1), ("prod", 3)):
        (tmp_path / name).mkdir()
        write_yaml(tmp_path / name / "web.yaml", even(replicas))
    outages = json.loads(invoke("outage", ".", *CLUSTER, "-o", "json").stdout)["outages"]
    assert {(one["environment"], one["services"][0]["impact"]) for one in outages} == {
        ("dev", "down"),
        ("prod", "fine"),
    }
