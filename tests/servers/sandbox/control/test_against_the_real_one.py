"""One kubectl session, typed into the sandbox and into the real control plane, must print the same."""

import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from conformance import builders as make
from conformance.plane.sandbox import Sandbox
from tests.servers.sandbox.control.looking import until
from tests.support.files import to_yaml

LETTERS = "[bcdfghjklmnpqrstvwxz2456789]"
AGE = r"\d+[smh](?:\d+[sm])?"
MASKS = [
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UID"),
    (rf"(?<=[-=]){LETTERS}{{8,10}}\b", "HASH"),
    (rf"(?<=controller-revision-hash:){LETTERS}+", "HASH"),
    (rf"(?<=-){LETTERS}{{5}}\b", "SUFFIX"),
    (r"\d{4}-\d\d-\d\dT[\d:]+(Z|[+-][\d:]+)|\w{3}, \d\d \w{3} \d{4} [\d:]+ [+-]\d{4}", "TIME"),
    (rf"(?<= ){AGE}( \(x\d+ over {AGE}\))?(?= |$)", "AGE"),
    (r"\d+\.\d+\.\d+\.\d+", "ADDRESS"),
    # How often progress is reported, and whether a write loses a race, depends on timing.
    (r"^Waiting for .*\n(?=(.*\n)*.*(successfully rolled out|complete))", ""),
    (r"^.*(the object has been modified|already exists|FailedToUpdateEndpoint).*\n", ""),
    # No kubelet reports the containers of the real one's pods.
    (r"(?<= )\d/\d(?= +Running)", "READY"),
    (r" +", " "),
    (r" $", ""),
]


def masked(done):
    text = done.stdout + done.stderr
    for pattern, replacement in MASKS:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    # Rows come in the order of random names, and an event that is repeated may or may not be folded into one row.
    rows = text.splitlines()
    events = {row for row in rows if re.match(" ?(Normal|Warning) ", row)}
    return [f"exit {done.returncode}", *sorted(row for row in rows if row not in events), *sorted(events)]


class Both:
    def __init__(self, real, sandbox, pool):
        self.clusters, self.pool = (real, sandbox), pool

    def _type(self, line, stdin=None):
        return list(
            self.pool.map(lambda each: each.kubectl(*shlex.split(line), stdin=stdin, check=False), self.clusters)
        )

    def run(self, *lines, ok=True, stdin=None):
        for line in lines:
            real, ours = self._type(line, stdin)
            assert (real.returncode == 0) == ok, real.stderr
            assert masked(ours) == masked(real), line

    def apply(self, *objects):
        self.run("apply -f -", stdin=to_yaml(*objects))

    def shows(self, line, pattern=""):
        """Repeats a command until the real one's output has the pattern and the sandbox's agrees."""
        deadline = time.monotonic() + 90
        while True:
            real, ours = self._type(line)
            arrived = re.search(pattern, real.stdout + real.stderr)
            if (arrived and masked(ours) == masked(real)) or time.monotonic() > deadline:
                assert arrived, real.stdout + real.stderr
                assert masked(ours) == masked(real), line
                return
            time.sleep(0.25)

    def rolled_out(self, workload):
        self.run(f"rollout status {workload} --timeout=90s")


@pytest.fixture(scope="module")
def clusters(module_control_plane):
    with Sandbox("--empty") as sandbox, ThreadPoolExecutor(2) as pool:
        both = Both(module_control_plane(), sandbox, pool)
        both.apply(make.nodes(3))
        yield both
        assert "warning" not in sandbox.output()


@pytest.fixture
def both(clusters):
    yield clusters
    clusters._type("delete deploy,sts,ds,jobs,hpa,rs,pdb,quota,pods,pvc,events --all --wait=false")
    clusters.shows("get pods,pvc", "No resources found")


pytestmark = pytest.mark.xdist_group("sandbox-and-real")


def test_a_deployments_life(both):
    both.apply(make.deployment("web", 2, strategy=make.rolling(1, 0)))
    both.run("wait deploy/web --for=condition=Available --timeout=90s")
    both.rolled_out("deploy/web")
    both.shows("get deploy,rs,pods --show-labels")
    both.run("set image deploy/web main=app:2", "annotate deploy/web kubernetes.io/change-cause=second")
    both.rolled_out("deploy/web")
    both.shows("describe deploy/web")
    both.shows("describe rs")
    both.run("rollout restart deploy/web")
    both.rolled_out("deploy/web")
    both.run("rollout history deploy/web", "rollout history deploy/web --revision=2")
    both.run("rollout undo deploy/web --to-revision=1")
    both.rolled_out("deploy/web")
    both.run("rollout history deploy/web", "rollout undo deploy/web --to-revision=4")
    both.run("rollout undo deploy/web --to-revision=9", ok=False)
    conditions = (
        r"""get deploy/web -o 'jsonpath={range ..conditions[*]}{.type} {.status} {.reason} {.message}{"\n"}{end}'"""
    )
    both.run("rollout pause deploy/web", "set image deploy/web main=app:3", "scale deploy/web --replicas=3")
    both.shows("get deploy,rs -o wide", r"web +3/3 +0 +3")
    both.shows(conditions, "DeploymentPaused")
    both.run("rollout restart deploy/web", ok=False)
    both.run("rollout resume deploy/web")
    both.rolled_out("deploy/web")
    both.shows(conditions, "NewReplicaSetAvailable")
    both.shows("get rs -o custom-columns=N:.spec.replicas,A:.metadata.annotations")
    both.run("delete deploy/web --cascade=orphan")
    both.shows("get rs -o custom-columns=N:.status.replicas,OWNER:.metadata.ownerReferences")
    both.run("delete rs --all --cascade=foreground", "get pods")


def test_a_stuck_rollout(both):
    web = make.deployment("web", 3, affinity=make.apart_from("web"))
    both.apply(web)
    both.rolled_out("deploy/web")
    both.run("rollout restart deploy/web")
    both.shows("get pods", "Pending")
    both.shows(
        "get events --field-selector=reason=FailedScheduling -o custom-columns=:.type,:.message", "anti-affinity"
    )
    both.shows("get pods --field-selector=status.phase=Pending -o jsonpath={..conditions[0].message}")
    both.run("rollout status deploy/web --timeout=2s", ok=False)
    both.run("scale deploy/web --replicas=7")
    both.shows("get deploy,rs", "3/7")
    both.run("""patch deploy/web -p '{"spec":{"progressDeadlineSeconds":1}}'""")
    both.shows("rollout status deploy/web --watch=false", "exceeded its progress deadline")
    both.run("scale deploy/web --replicas=3", """patch deploy/web -p '{"spec":{"progressDeadlineSeconds":600}}'""")
    both.run("""patch deploy/web -p '{"spec":{"strategy":{"$retainKeys":["type"],"type":"Recreate"}}}'""")
    both.shows("get deploy,rs", r"3/3 +3 +3")


def test_a_stateful_sets_life(both):
    both.apply(make.stateful_set("db", 3))
    both.rolled_out("sts/db")
    both.shows("describe sts/db")
    both.shows("get sts,pods --show-labels")
    both.run("""patch sts/db -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":2}}}}'""")
    both.run("set image sts/db main=app:2")
    both.rolled_out("sts/db")
    images = "get pods -o custom-columns=:.metadata.name,:.spec.containers[0].image,:.spec.hostname,:.status.phase"
    # A waiting kubectl can hang when a pod of the same name is back before it has looked.
    both.run("delete pod db-0 --wait=false")
    both.shows(f"{images},:.metadata.deletionTimestamp", r"db-0 .*:1 .*Running +<none>")
    both.shows("get sts/db -o jsonpath={.status}", '"readyReplicas":3')
    both.run("""patch sts/db -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}'""")
    both.run("rollout restart sts/db")
    both.rolled_out("sts/db")
    both.run("rollout history sts/db", "rollout history sts/db --revision=2", "rollout undo sts/db --to-revision=1")
    both.rolled_out("sts/db")
    both.run("rollout history sts/db", "rollout undo sts/db --to-revision=4", "scale sts/db --replicas=1")
    both.run("rollout pause sts/db", ok=False)
    both.shows(images, r"\A\s*db-0 .*:1 .*Running\s*\Z")
    both.shows("get controllerrevisions --show-labels")


def test_a_daemon_sets_life(both):
    both.apply(make.daemon_set("agent"))
    both.rolled_out("ds/agent")
    both.shows("describe ds/agent")
    both.shows("get pods -o custom-columns=:.spec.nodeName,:.spec.tolerations,:.spec.affinity,:.metadata.labels")
    both.run("set image ds/agent main=app:2")
    both.rolled_out("ds/agent")
    both.run("rollout restart ds/agent")
    both.rolled_out("ds/agent")
    both.run("rollout history ds/agent", "rollout history ds/agent --revision=1", "rollout undo ds/agent")
    both.rolled_out("ds/agent")
    both.run("rollout history ds/agent", "rollout undo ds/agent --to-revision=4")
    both.run("taint node node-2 dedicated=db:NoSchedule", "taint node node-1 dedicated=db:NoExecute")
    both.shows("get ds/agent -o jsonpath={.status}", '"numberMisscheduled":1')
    both.shows("get pods -o custom-columns=:.spec.nodeName", r"\A(\s+node-[23]){2}\s*\Z")
    both.run("taint node node-1 node-2 dedicated-")
    both.shows("get ds -o wide", r"agent +3 +3 +3 +3 +3")


def test_a_drain(both):
    web = make.deployment("web", 3, topologySpreadConstraints=[make.spread("web")])
    both.apply(web, make.daemon_set("agent"), make.disruption_budget("web", minAvailable=3))
    both.apply(make.pod("bare", nodeSelector={make.HOSTNAME: "node-1"}))
    both.shows("get pods", r"\A.*(\n.*Running.*){7}\n\Z")
    both.shows("describe pdb/web", r"Current: +3")
    both.run("drain node-1 --force", "drain node-1 --ignore-daemonsets", ok=False)
    both.run("drain node-1 --pod-selector=app=web --timeout=2s", ok=False)
    both.shows("get node/node-1 -o jsonpath={.spec.taints[*].key}", "unschedulable")
    both.run("""patch pdb/web -p '{"spec":{"minAvailable":"50%"}}'""")
    both.shows("get pdb", r"50% +N/A +1")
    both.run("drain node-1 --force --pod-selector=app=bare", "drain node-1 --ignore-daemonsets")
    both.shows("get pods -l app=web -o jsonpath={..message}", "unschedulable")
    both.shows("get pdb/web -o jsonpath={.status}", '"currentHealthy":2')
    both.run("uncordon node-1")
    both.shows("get deploy,pdb", "3/3")
    both.shows("get pods -l app=web -o custom-columns=:.spec.nodeName")


def test_preemption_and_gates(both):
    there = {"nodeSelector": {make.HOSTNAME: "node-2"}, "requests": {"cpu": "3"}}
    both.apply(make.priority_class("high", 1000), make.pod("low", **there))
    both.run("wait pod/low --for=condition=Ready --timeout=90s")
    both.apply(make.pod("urgent", priorityClassName="high", schedulingGates=[{"name": "later"}], **there))
    both.shows("get pods", "SchedulingGated")
    both.run("""patch pod/urgent -p '{"spec":{"schedulingGates":null}}'""")
    both.run("wait pod/urgent --for=jsonpath={.status.phase}=Running --timeout=90s", "get pods")
    for reason in ("Preempted", "Scheduled"):
        columns = "custom-columns=:.involvedObject.name,:.type,:.reportingComponent,:.message"
        both.shows(f"get events --field-selector=reason={reason} -o {columns}", "low")


def test_quota_and_autoscaler_bounds(both):
    both.run("create quota room --hard=requests.cpu=1,pods=5,count/deployments.apps=1")
    both.shows("get quota", "pods: 0/5")
    both.apply(make.deployment("web", 1, requests={"cpu": "400m"}))
    both.run("autoscale deploy/web --min=3 --max=5")
    both.shows("get deploy/web -o 'jsonpath={.status.conditions[?(@.type==\"ReplicaFailure\")].message}'", "exceeded")
    both.shows("describe quota", "800m")
    both.run("run bare --image=app", "create deployment second --image=app", ok=False)


def test_claims_and_volumes(both):
    def volume(name, size, storage_class, **spec):
        spec |= {"capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
        return make.resource("v1", "PersistentVolume", name, spec=spec | {"storageClassName": storage_class})

    def claim(name, storage_class):
        return make.resource("v1", "PersistentVolumeClaim", name, spec=make.claim_spec(storage_class, size="2Gi"))

    late = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    both.apply(
        make.resource("storage.k8s.io/v1", "StorageClass", "local", **late),
        [volume(name, size, "") for name, size in (("tiny", "1Gi"), ("large", "9Gi"), ("fitting", "3Gi"))],
        volume("far", "2Gi", "local", nodeAffinity={"required": make.node_terms(make.ZONE, "zone-c")}),
    )
    both.shows("get pv", "(?s)(Available.*){4}")
    both.apply(claim("now", ""), claim("later", "local"), claim("never", "unknown"))
    both.shows("describe pvc", "(?s)WaitForFirstConsumer.*ProvisioningFailed.*fitting")
    both.apply([make.pod(name, volumes=[make.claim_volume(name)]) for name in ("later", "never")])
    both.shows("get pods -o custom-columns=:.spec.nodeName,:.status.phase,:..message", "(?s)node-3 +Running.*unbound")
    both.run("delete pvc now later --wait=false")
    both.shows("get pv,pvc", "(?s)Released.*Terminating")


def test_a_namespaces_life(both):
    both.run("create namespace shop")
    both.shows("get serviceaccounts,configmaps -n shop -o name", "(?s)default.*kube-root-ca")
    both.apply(make.deployment("web", 2, namespace="shop"))
    both.rolled_out("-n shop deploy/web")
    both.run("delete namespace shop", "get all -n shop")


def test_a_snapshot_stands_still_and_then_rolls_on(clusters, start, run_podplan, tmp_path):
    real = clusters.clusters[0]
    workloads = ("deploy/web", "sts/db", "ds/agent")
    real.kubectl("create", "namespace", "running")
    there = {"namespace": "running"}
    objects = make.deployment("web", 4, **there), make.stateful_set("db", 2, **there), make.daemon_set("agent", **there)
    real.kubectl("apply", "-f", "-", stdin=to_yaml(*objects))
    # A change that the snapshot does not record, so that two revisions look alike.
    real.kubectl("set", "env", "-n", "running", *workloads, "STAGE=two")
    real.kubectl("rollout", "status", "-n", "running", *workloads)

    def standing(cluster):
        listed = cluster.api.items("/api/v1/namespaces/running/pods")
        return {(pod["metadata"]["uid"], pod["spec"].get("nodeName"), pod["status"]["phase"]) for pod in listed}

    until(lambda: [phase for *_, phase in standing(real)], ["Running"] * 9)
    assert run_podplan("snapshot", "--kubeconfig", real.kubeconfig, "-f", tmp_path / "snapshot").returncode == 0
    # This has no ControllerRevisions.
    (tmp_path / "dump.json").write_text(real.kubectl("get", "nodes,all", "-n", "running", "-o", "json").stdout)
    for file in ("snapshot", "dump.json"):
        sandbox = start("--cluster", tmp_path / file)
        sandbox.kubectl("rollout", "status", "-n", "running", *workloads)
        assert standing(sandbox) == standing(real)
        assert sandbox.api.items("/api/v1/events") == []
        sandbox.kubectl("rollout", "restart", "-n", "running", *workloads)
        sandbox.kubectl("rollout", "status", "-n", "running", *workloads)
        until(lambda ours=sandbox: (len(standing(ours)), standing(ours) & standing(real)), (9, set()))
    real.kubectl("delete", "-n", "running", *workloads)
