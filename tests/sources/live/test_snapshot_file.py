"""The snapshot file, with no cluster."""

import gzip
import json
from functools import cache

import pytest

from conformance.builders import beside, claim_spec, deployment, nodes, resource, stateful_set
from podplan._kube.objects.kinds import KINDS
from podplan._sources.live.decoding import decode_object
from podplan._sources.live.reading import ClusterReading, Coverage
from podplan._sources.live.snapshot import encode_snapshot
from podplan._sources.manifests.inventory import Inventory
from tests.sources.live.helpers import ONLY_ERRORS, ROOT
from tests.support.cli import invoke
from tests.support.files import write_yaml
from tests.support.objects import judged, stored, with_metadata

SAMPLE = ROOT / "tests/sources/live/version-1.snapshot.gz"
LINES = gzip.decompress(SAMPLE.read_bytes()).splitlines()
CLAIM = {"metadata": {"name": "data"}, "spec": claim_spec("unseen")}


def packed(*lines):
    return gzip.compress(b"\n".join(lines))


def verdicts(*args):
    report = json.loads(invoke("check", *args, "-o", "json").stdout)
    return {(each["workload"], each["rule"]): each["verdict"] for each in report["results"]}


def test_a_version_1_snapshot_still_opens():
    """The sample is of Kubernetes 1.34.3: `web` runs beside `cache`, and `stuck` is in the middle of a deadlock."""
    assert json.loads(LINES[0])["podplanSnapshot"] == 1
    found = verdicts("--cluster", SAMPLE, "--only", "rollout-deadlock")
    assert {workload: verdict for (workload, _), verdict in found.items()} == {
        "Deployment/default/cache": "never",
        "Deployment/default/web": "always",
        "Deployment/default/stuck": "always",
        "StatefulSet/default/db": "never",
        "DaemonSet/default/agent": "never",
    }


def test_a_snapshot_without_the_schedulers_message_still_explains_its_pending_pod():
    explanation = json.loads(invoke("explain", "--cluster", SAMPLE, "--pod", "deploy/stuck", "-o", "json").stdout)
    assert (explanation["answer"], explanation["events"], explanation["contradictions"]) == ("pending", [], [])


def test_a_snapshot_keeps_finalizers_and_data_sources(tmp_path):
    claim = CLAIM | {"spec": CLAIM["spec"] | {"dataSource": {"kind": "VolumeSnapshot", "name": "seed"}}}
    db = stored(stateful_set("db", fields={"volumeClaimTemplates": [claim]}))
    db["spec"]["template"] = with_metadata(db["spec"]["template"], finalizers=["a.io/b"])
    storage = resource("storage.k8s.io/v1", "StorageClass", "unseen", provisioner="disks.example.com")
    served = [*nodes(2), resource("v1", "Namespace", "default"), storage, db]
    objects = [decode_object(KINDS[one["kind"]], json.dumps(one).encode()) for one in served]
    inventory = Inventory.from_objects(objects, "the live cluster")
    reading = ClusterReading(inventory=inventory, version="v1.34.3", namespace=None, coverage=Coverage())
    (tmp_path / "saved.gz").write_bytes(encode_snapshot(reading))
    result = judged("rollout-deadlock", workload="StatefulSet/default/db", cluster=tmp_path / "saved.gz")
    assert "finalizer a.io/b" in " ".join(result.premises)
    assert "VolumeSnapshot seed" in " ".join(result.premises)


def forbidding(kind, folder):
    header = json.loads(LINES[0])
    header["coverage"]["forbidden"] = [kind]
    others = [line for line in LINES[1:] if json.loads(line)["kind"] != kind]
    (folder / "partial.gz").write_bytes(packed(json.dumps(header).encode(), *others))
    return folder / "partial.gz"


@cache
def fails(snapshot):
    """For each decided rule that is an error, whether it fails."""
    found = verdicts("--cluster", snapshot, *ONLY_ERRORS)
    return {key: verdict in ("always", "possible") for key, verdict in found.items() if verdict != "unknown"}


# Without its pods every workload starts at once, which is a large search. Tests of `--live` forbid Pods.
@pytest.mark.parametrize("kind", sorted({json.loads(line)["kind"] for line in LINES[1:]} - {"Pod"}))
def test_a_forbidden_kind_neither_hides_a_failure_nor_invents_one(tmp_path, kind):
    whole, partial = fails(SAMPLE), fails(forbidding(kind, tmp_path))
    assert [key for key in whole if partial.get(key, whole[key]) != whole[key]] == []


@pytest.mark.parametrize(
    ("kind", "manifest"),
    [
        ("PriorityClass", deployment("new", priorityClassName="unseen")),
        ("RuntimeClass", deployment("new", runtimeClassName="sandboxed")),
        ("StorageClass", stateful_set("new", fields={"volumeClaimTemplates": [CLAIM]})),
        ("Node", deployment("new", affinity=beside("unseen"))),
        ("Pod", deployment("new", affinity=beside("unseen"))),
    ],
)
def test_what_may_not_be_listed_is_not_called_missing(tmp_path, kind, manifest):
    path = write_yaml(tmp_path / "new.yaml", manifest)
    found = verdicts(path, "--cluster", forbidding(kind, tmp_path), "--only=unschedulable")
    assert list(found.values()) == ["unknown"]


def test_a_driver_that_publishes_its_capacity_is_an_assumption(tmp_path):
    lines = [line.replace(b'"storageCapacity":false', b'"storageCapacity":true') for line in LINES]
    (tmp_path / "lvm.gz").write_bytes(packed(*lines))
    report = json.loads(invoke("simulate", "--cluster", tmp_path / "lvm.gz", "-o", "json").stdout)
    assert any("storage capacity published by disk.example.com" in each for each in report["assumptions"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (packed(b'{"podplanSnapshot": 2, "takenAt": {}}'), "has format 2, and this podplan reads up to 1"),
        (SAMPLE.read_bytes()[:-40], "damaged or incomplete"),
        (SAMPLE.read_bytes()[:200] + b"?" * 20 + SAMPLE.read_bytes()[220:], "snapshot"),
        (packed(b"apiVersion: v1"), "not a file that `podplan snapshot` wrote"),
        (packed(), "not a file that `podplan snapshot` wrote"),
        (packed(LINES[0], b'{"kind": "Node", "items": [{"spec": 7}]}'), "bad.gz:2: the snapshot is damaged"),
        (packed(LINES[0], b"[" * 100_000), "bad.gz:2: the snapshot is damaged"),
        (b"\n".join(LINES), "the snapshot has been unpacked"),
        (packed(*(line.replace(b'"cpu":"4"', b'"cpu":"4 cores"') for line in LINES)), "'4 cores' is not a quantity"),
    ],
    ids=["newer", "cut short", "corrupt", "other gzip", "empty", "wrong type", "deep", "unpacked", "edited"],
)
def test_a_bad_snapshot_is_refused(tmp_path, content, cause):
    (tmp_path / "bad.gz").write_bytes(content)
    run = invoke("audit", "--cluster", tmp_path / "bad.gz")
    assert run.exit_code == 2
    assert cause in run.stderr


NODES = next(json.loads(line)["items"] for line in LINES[1:] if json.loads(line)["kind"] == "Node")
OPEN_LINE = LINES[0] + b'\n{"kind": "Node", "items": ['


@pytest.mark.parametrize(
    ("start", "repeated", "cause"),
    [
        (b"", b"0", "an object of more than"),
        (OPEN_LINE, b"{},", "an object of more than"),
        (OPEN_LINE, json.dumps(NODES[0]).encode() + b",", "times its size"),
        (LINES[0] + b"\n", b'{"kind": "Node", "items": []}'.ljust(2**16) + b"\n", "times its size"),
    ],
    ids=["first line", "later line", "one object over and over", "many lines"],
)
def test_a_small_file_that_unpacks_to_gigabytes_is_refused_early(tmp_path, start, repeated, cause):
    megabyte = gzip.compress(repeated * (2**20 // len(repeated)))
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(start) + megabyte * 2_000)
    run = invoke("audit", "--cluster", tmp_path / "bomb.gz")
    assert run.exit_code == 2
    assert cause in run.stderr


def test_objects_with_large_annotations_that_pack_well_still_open(tmp_path):
    """The line is longer than 64 MiB, and about 800 times its packed size."""
    note = {"podplan.io/note": "x" * 250_000}
    each = ({"name": f"team-{number}", "annotations": note} for number in range(300))
    line = json.dumps({"kind": "Namespace", "items": [{"metadata": one} for one in each]}, separators=(",", ":"))
    (tmp_path / "large.gz").write_bytes(packed(*LINES, line.encode()))
    run = invoke("audit", "--cluster", tmp_path / "large.gz", "-n", "team-299")
    assert (run.exit_code, run.stderr) == (0, "")


def test_a_mistyped_namespace_is_no_pass():
    run = invoke("check", "--cluster", SAMPLE, "-n", "defualt")
    assert run.exit_code == 2
    assert "no workload runs in defualt; there are some in default" in run.stderr
    assert "the cluster has no namespace defualt" in invoke("audit", "--cluster", SAMPLE, "-n", "defualt").stderr
    assert "no namespace" not in invoke("audit", "--cluster", SAMPLE, "-n", "default").stderr


def test_snapshot_does_not_overwrite_a_manifest(tmp_path):
    (tmp_path / "web.yaml").write_text("kind: Deployment")
    run = invoke("snapshot", "-f", tmp_path / "web.yaml")
    assert run.exit_code == 2
    assert "is not a snapshot" in run.stderr
    assert (tmp_path / "web.yaml").read_text() == "kind: Deployment"


def test_a_failed_snapshot_leaves_the_last_one(tmp_path):
    (tmp_path / "old.gz").write_bytes(SAMPLE.read_bytes())
    assert invoke("snapshot", "-f", tmp_path / "old.gz").exit_code == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [SAMPLE.read_bytes()]
