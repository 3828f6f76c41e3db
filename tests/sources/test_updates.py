"""`check` refuses an update of a running workload exactly when a real API server does."""

import copy
import json
import re

import pytest

from conformance import builders as make
from conformance.plane.client import object_path
from tests.support.cli import invoke
from tests.support.files import to_yaml, write_yaml

pytestmark = pytest.mark.xdist_group("updates")

LEFT_OUT = object()
LABELS = {"tier": "data"}
OTHER_SELECTOR = {"matchLabels": LABELS}
CLAIM = ("volumeClaimTemplates", 0)
SIZE = (*CLAIM, "spec", "resources", "requests", "storage")


def running():
    metadata = {"name": "data", "labels": {"disk": "slow"}, "annotations": {"example.com/backup": "daily"}}
    claims = [{"metadata": metadata, "spec": make.claim_spec("local")}]
    controller = make.workload("ReplicationController", "legacy", {"selector": {"app": "legacy"}}, labels=LABELS)
    return [
        make.deployment("web", labels=LABELS),
        make.workload("ReplicaSet", "set", {}, labels=LABELS),
        make.daemon_set("agent", labels=LABELS),
        make.stateful_set("db", fields={"volumeClaimTemplates": claims}, labels=LABELS),
        controller | {"apiVersion": "v1"},
    ]


def changed(manifest, path, value):
    manifest = copy.deepcopy(manifest)
    holder = manifest["spec"]
    for step in path[:-1]:
        holder = holder[step]
    if value is LEFT_OUT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return manifest


@pytest.fixture(scope="module")
def plane(module_control_plane):
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False)
    plane.kubectl("apply", "-f", "-", stdin=to_yaml(make.nodes(1), running()))
    plane.api.create(changed(make.job("batch", requests={"memory": "1Gi"}), ("completions",), 1))
    plane.api.create(make.stateful_set("eager", fields={"podManagementPolicy": "Parallel"}))
    return plane


@pytest.fixture(scope="module")
def clusters(plane, tmp_path_factory):
    """The flags that give `check` the same cluster in each of three forms."""
    folder = tmp_path_factory.mktemp("cluster")
    assert invoke("snapshot", "-f", folder / "snapshot.gz", "--kubeconfig", plane.kubeconfig).exit_code == 0
    (folder / "dump.json").write_text(plane.kubectl("get", "nodes,deploy,rs,ds,sts,rc,jobs", "-o", "json").stdout)
    return {
        "live": ["--live", "--kubeconfig", plane.kubeconfig],
        "snapshot": ["--cluster", folder / "snapshot.gz"],
        "dump": ["--cluster", folder / "dump.json"],
    }


@pytest.fixture
def judge(plane, clusters, tmp_path):
    """Asserts that the server and podplan both refuse the manifest for this field of its spec, or both accept it."""

    def run(manifest, field, forms=tuple(clusters)):
        path = write_yaml(tmp_path / "new.yaml", manifest)
        real = plane.kubectl("apply", "--validate=false", "--dry-run=server", "-f", str(path), check=False)
        assert bool(re.search("immutable|are forbidden", real.stderr)) == bool(real.returncode) == bool(field), real
        for form in forms:
            ours = invoke("check", path, *clusters[form], "--only=unschedulable")
            assert (ours.exit_code == 2) == bool(field), (form, ours.stderr)
            if field:
                (line,) = re.findall(rf"new.yaml:(\d+): spec.{field}: field is immutable", ours.stderr)
                assert path.read_text().splitlines()[int(line) - 1].strip().startswith(f"{field}:")

    return run


def manifest_of(name):
    return next(each for each in running() if each["metadata"]["name"] == name)


@pytest.mark.parametrize(
    ("name", "path", "value", "refused"),
    [
        *((name, ("selector",), OTHER_SELECTOR, True) for name in ("web", "set", "agent", "db")),
        *((name, ("minReadySeconds",), 5, False) for name in ("web", "set", "agent", "db")),
        ("legacy", ("selector",), LABELS, False),
        ("web", ("selector", "matchExpressions"), [], False),
        ("web", ("selector", "matchExpressions"), [{"key": "tier", "operator": "Exists"}], True),
        ("db", ("serviceName",), "other", True),
        ("db", ("podManagementPolicy",), "Parallel", True),
        ("db", ("podManagementPolicy",), "OrderedReady", False),
        ("db", ("podManagementPolicy",), None, False),
        ("db", ("revisionHistoryLimit",), 3, False),
        ("db", ("ordinals",), {"start": 2}, False),
        ("db", ("updateStrategy",), {"rollingUpdate": {"partition": 1}}, False),
        ("db", ("persistentVolumeClaimRetentionPolicy",), {"whenScaled": "Delete"}, False),
        ("db", ("volumeClaimTemplates",), [], True),
        ("db", ("volumeClaimTemplates",), None, True),
        ("db", SIZE, "2Gi", True),
        ("db", SIZE, "1024Mi", False),
        ("db", SIZE, 2**30, False),
        ("db", (*CLAIM, "kind"), "PersistentVolumeClaim", False),
        ("db", (*CLAIM, "status"), {"phase": "Pending"}, False),
        ("db", (*CLAIM, "metadata", "creationTimestamp"), None, False),
        ("db", (*CLAIM, "metadata", "labels", "disk"), "fast", True),
        ("db", (*CLAIM, "metadata", "labels"), LEFT_OUT, True),
        ("db", (*CLAIM, "spec", "storageClassName"), LEFT_OUT, True),
        ("db", (*CLAIM, "spec", "accessModes"), ["ReadWriteMany"], True),
        ("db", (*CLAIM, "spec", "volumeMode"), "Filesystem", False),
        ("db", (*CLAIM, "spec", "volumeMode"), "Block", True),
        ("db", (*CLAIM, "spec", "selector"), OTHER_SELECTOR, True),
        ("db", (*CLAIM, "spec", "resources", "limits"), {}, False),
        ("db", (*CLAIM, "spec", "resources", "limits"), {"storage": "5Gi"}, True),
    ],
)
def test_a_modelled_field_is_judged_from_every_form_of_the_cluster(judge, name, path, value, refused):
    judge(changed(manifest_of(name), path, value), path[0] if refused else None)


def test_a_dump_also_shows_fields_that_do_not_bear_on_placement(judge):
    path = (*CLAIM, "metadata", "annotations", "example.com/backup")
    judge(changed(manifest_of("db"), path, "other"), path[0], forms=["dump"])


def test_a_field_that_the_manifest_leaves_out_keeps_its_value(judge):
    judge(make.stateful_set("eager"), None)


@pytest.mark.parametrize(
    ("path", "value", "refused"),
    [
        (("parallelism",), 3, False),
        (("completions",), 3, True),
        (("template", "spec", "containers", 0, "image"), "app:2", True),
        (("template", "spec", "containers", 0, "resources", "requests", "memory"), "1024Mi", False),
    ],
)
def test_a_job_that_keeps_its_uid_is_an_update(plane, judge, path, value, refused):
    stored = plane.api.get(object_path(make.job("batch")))
    judge(changed(stored, path, value), path[0] if refused else None)


def test_what_the_server_stores_can_be_applied_again(plane, judge):
    for stored in json.loads(plane.kubectl("get", "deploy,rs,ds,sts,rc,jobs", "-o", "json").stdout)["items"]:
        judge(stored, None)
