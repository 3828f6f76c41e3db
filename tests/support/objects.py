"""Objects and questions that the tests of histories share."""

import podplan
from conformance import builders as b
from tests.support.files import write_yaml

WEB = "Deployment/default/web"
SAFE = ("never", "unguarded")
CRASHING = {
    "phase": "Running",
    "conditions": [{"type": "Ready", "status": "False"}],
    "containerStatuses": [{"name": "main", "restartCount": 9, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}],
}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def autoscaler(least, most, name="web", kind="Deployment"):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": most}
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", name, "default", spec=spec)


def cron_job(name, fields=None, **spec):
    own = {"schedule": "@daily", "jobTemplate": {"spec": b.job(name, **spec)["spec"]}}
    return b.resource("batch/v1", "CronJob", name, "default", spec=own | (fields or {}))


def with_metadata(obj, **metadata):
    return obj | {"metadata": obj["metadata"] | metadata}


def stored(obj, owner=None):
    """The object as a server has it: with a uid, and with a reference to its controller."""
    obj = with_metadata(obj, uid=f"{obj['kind']}-{obj['metadata']['name']}")
    if owner is None:
        return obj
    kind, name = owner["kind"], owner["metadata"]["name"]
    reference = {"apiVersion": owner["apiVersion"], "kind": kind, "name": name, "uid": f"{kind}-{name}"}
    return with_metadata(obj, ownerReferences=[reference | {"controller": True}])


def pod_of(owner, name, node, status=READY):
    template = owner["spec"]["template"]
    pod = b.pod(name, template["metadata"]["labels"]) | {"spec": template["spec"] | {"nodeName": node}}
    return stored(pod | {"status": status}, owner)


def running(deployment, *hosts, crashing=0):
    """A Deployment with its ReplicaSet and a pod on each host. The first `crashing` pods crash."""
    name, spec = deployment["metadata"]["name"], deployment["spec"]
    labels = spec["template"]["metadata"]["labels"] | {"pod-template-hash": "old"}
    template = spec["template"] | {"metadata": {"labels": labels}}
    own = {"replicas": len(hosts), "selector": {"matchLabels": labels}, "template": template}
    replica_set = stored(b.resource("apps/v1", "ReplicaSet", f"{name}-old", "default", spec=own), deployment)
    pods = (
        pod_of(replica_set, f"{name}-old-{number}", host, CRASHING if number < crashing else READY)
        for number, host in enumerate(hosts)
    )
    return [stored(deployment), replica_set, *pods]


def running_rollout(rollout, hosts, crashing=0, **status):
    """A Rollout with a ReplicaSet for each hash of `hosts`, the stable one first. The first `crashing` pods crash."""
    name, template, made = rollout["metadata"]["name"], rollout["spec"]["template"], []
    for rank, (digest, nodes) in enumerate(hosts.items()):
        labels = template["metadata"]["labels"] | {"rollouts-pod-template-hash": digest}
        own = {"replicas": len(nodes), "selector": {"matchLabels": labels}}
        own["template"] = template | {"metadata": {"labels": labels}}
        replica_set = stored(b.resource("apps/v1", "ReplicaSet", f"{name}-{digest}", "default", spec=own), rollout)
        made.append(replica_set)
        for number, node in enumerate(nodes):
            state = CRASHING if number < crashing and not rank else READY
            made.append(pod_of(replica_set, f"{name}-{digest}-{number}", node, state))
    hashes = list(hosts)
    return [stored(rollout) | {"status": {"stableRS": hashes[0], "currentPodHash": hashes[-1], **status}}, *made]


def dump(folder, *objects):
    return write_yaml(folder / "cluster.yaml", *objects)


def judged(rule, *objects, workload=WEB, **inputs):
    results = podplan.check(*objects, only=[rule], workloads=[workload], **inputs).results
    (result,) = (one for one in results if not inputs.get("steps") or (one.workload, one.rule) == (workload, rule))
    return result


def failing(rule, *objects, workload=WEB, steps=(), **inputs):
    """The result, once `simulate` has been seen to reach its end with the arguments in its `replay`."""
    result = judged(rule, *objects, workload=workload, steps=steps, **inputs)
    assert result.verdict in ("always", "possible"), result.message
    assert "--all" in result.replay
    steps = [step for flag, step in zip(result.replay, result.replay[1:], strict=False) if flag == "--do"]
    simulation = podplan.simulate(
        *objects, steps=steps, all_outcomes=True, together="--together" in result.replay, **inputs
    )
    end = {}
    for group in result.end.pods:
        if group.workload == workload and group.node:
            end[group.node] = end.get(group.node, 0) + group.count
    assert end in [one.placement.get(workload, {}) for one in simulation.outcomes], result.replay
    return result
