"""Seeded inputs that are small enough for the unreduced search, and odd enough to trip a shortcut."""

from random import Random

from conformance import builders as b
from conformance.builders import HOSTNAME, PREFERRED, REQUIRED, ZONE
from tests.support.objects import running_rollout


def small_case(seed, size=1):
    """Gives the objects, and the value for `cluster`."""
    dice = Random(seed)
    count = dice.choice((2, 3, 3, 3, 4)) + dice.randrange(3 * size - 2)
    cpu = dice.choice(("2", "3", "64", "64"))
    nodes = b.nodes(count, dice.choice((2, 2, 3)), cpu=cpu)
    shape = f"zones=2,nodes={count - 1}..{count},cpu={cpu}" if dice.random() < 0.1 else None
    if dice.random() < 0.3:
        _make_odd(dice.choice(nodes), dice)
    names = ["web", "db", "cache"][: dice.choice((1, size, size + 1))]
    objects = [b.priority_class("high", 100)]
    for name in names:
        objects += _workload(name, names, dice, None if shape else nodes, size)
    if dice.random() < 0.1:
        objects.append(b.resource("v1", "ResourceQuota", "team", spec={"hard": {"pods": dice.randint(2, 5)}}))
    if not shape and dice.random() < 0.25:
        host = dice.choice(nodes)["metadata"]["name"]
        objects.append(b.pod("tenant", {"app": dice.choice(("web", "other"))}, nodeName=host, requests={"cpu": "1"}))
    return (objects if shape else nodes + objects), shape


def spread_case(seed):
    """One workload with hard spread and often an autoscaler, which the rules about skew and scaling need."""
    dice = Random(f"spread {seed}")
    nodes = b.nodes(dice.choice((2, 3)), dice.choice((2, 2, 3)), cpu=dice.choice(("2", "64", "64")))
    if dice.random() < 0.2:
        _make_odd(dice.choice(nodes), dice)
    replicas = dice.randint(2, 3 if len(nodes) > 2 else 4)
    per_revision = dice.choice(({}, {"matchLabelKeys": ["pod-template-hash"]}))
    keys = dice.choice(((ZONE,), (ZONE,), (HOSTNAME,), (ZONE, HOSTNAME)))
    spec = {
        "requests": {"cpu": dice.choice(("100m", "1"))},
        "topologySpreadConstraints": [b.spread("web", key, dice.choice((1, 1, 1, 2)), **per_revision) for key in keys],
    }
    if dice.random() < 0.3:
        web = b.stateful_set("web", replicas, **spec)
    else:
        web = b.deployment("web", replicas, strategy=dice.choice((None, b.rolling(0, 1))), **spec)
    others = [_autoscaler(web, dice)] if dice.random() < 0.6 else []
    return [*nodes, web, *others, *(_running(web, nodes, dice) if dice.random() < 0.25 else ())]


def storage_case(seed):
    """Claims of every origin that bind at once or late, to new disks or to a few static volumes."""
    dice = Random(f"storage {seed}")
    nodes = b.nodes(dice.choice((2, 3, 3)), dice.choice((2, 2, 3)), cpu="64")
    if dice.random() < 0.2:
        _make_odd(dice.choice(nodes), dice)
    is_static, mode = dice.random() < 0.5, dice.choice(("Immediate", "Immediate", "WaitForFirstConsumer"))
    fields = {"provisioner": "kubernetes.io/no-provisioner" if is_static and dice.random() < 0.7 else "example.com/csi"}
    objects = [*nodes, b.resource("storage.k8s.io/v1", "StorageClass", "disk", volumeBindingMode=mode, **fields)]
    for volume in _volumes("pv", nodes, dice) if is_static else ():
        if dice.random() < 0.5:
            del volume["spec"]["local"]
            volume["spec"] |= {"hostPath": {"path": "/data"}, "persistentVolumeReclaimPolicy": "Recycle"}
        volume["spec"]["capacity"] = {"storage": dice.choice(("1Gi", "1Gi", "2Gi"))}
        objects.append(volume)
    claim = {"spec": b.claim_spec("disk")}
    objects += [b.resource("v1", "PersistentVolumeClaim", "data", **claim)] * (dice.random() < 0.4)
    choices = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": claim}}, b.claim_volume("data")]
    for name in ("web", "db")[: dice.choice((1, 1, 2))]:
        spec = dice.choice(({}, {}, {"nodeName": "node-1"}, {"affinity": b.apart_from(name)}, None, None))
        spec = _pod_rules(name, [name], dice) | {"priorityClassName": None} if spec is None else spec
        if dice.random() < 0.5:
            own = {
                "volumeClaimTemplates": [{"metadata": {"name": "own"}} | claim],
                "podManagementPolicy": dice.choice(("OrderedReady", "Parallel")),
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": dice.choice(("Retain", "Delete"))},
            }
            volumes = dice.sample(choices, dice.random() < 0.25)
            objects.append(b.stateful_set(name, dice.randint(1, 2), fields=own, volumes=volumes, **spec))
        else:
            strategy = dice.choice((None, b.rolling(0, 1), {"type": "Recreate"}))
            volumes = dice.sample(choices, dice.choice((1, 1, 1, 2)))
            objects.append(b.deployment(name, dice.randint(1, 2), strategy=strategy, volumes=volumes, **spec))
        objects += [_autoscaler(objects[-1], dice)] if dice.random() < 0.15 else []
    return objects


def life_case(seed):
    """Tight nodes, on which `web` lives beside Jobs, hooks, daemons and neighbours of other priorities."""
    dice = Random(f"life {seed}")
    nodes = b.nodes(dice.choice((2, 2, 3)), 2)
    for node in nodes:
        node["status"]["allocatable"]["cpu"] = dice.choice(("1", "2", "2", "3", "4", "64"))
    objects = [*nodes, b.priority_class("high", 100)]

    def rules(name):
        spec = _pod_rules(name, ["web", name], dice) if dice.random() < 0.4 else {}
        spec |= {"requests": {"cpu": dice.choice(("500m", "1", "1", "2"))}, "labels": {"team": "shop"}}
        if dice.random() < 0.25:
            spec["priorityClassName"] = "high"
        if dice.random() < 0.2:
            key = dice.choice(("node.kubernetes.io/unschedulable", "node.kubernetes.io/unreachable"))
            spec["tolerations"] = [{"key": key, "operator": "Exists"}]
        return spec

    spec, replicas = rules("web"), dice.choice((1, 2, 2))
    if dice.random() < 0.15:
        claim = b.claim_spec("disk", dice.choice(("ReadWriteOnce", "ReadWriteMany")))
        objects.append(b.resource("v1", "PersistentVolumeClaim", "data", spec=claim))
        spec["volumes"] = [b.claim_volume("data")]
    if dice.random() < 0.3:
        policy = {"podManagementPolicy": dice.choice(("OrderedReady", "Parallel"))}
        web = b.stateful_set("web", replicas, fields=policy, **spec)
    else:
        strategy = dice.choice((None, None, b.rolling(0, 1), {"type": "Recreate"}))
        web = b.deployment("web", replicas, strategy=strategy, **spec)
    objects += _as_it_stands(web, nodes, dice)
    if dice.random() < 0.35:
        objects.append(_autoscaler(web, dice))
        objects[-1]["spec"] |= {"minReplicas": dice.choice((1, 1, 2)), "maxReplicas": 2}
    if dice.random() < 0.45:
        objects += _as_it_stands(b.deployment("db", 1, **rules("db")), nodes, dice)
    if dice.random() < 0.45:
        objects.append(_batch(rules("task"), dice))
    if dice.random() < 0.12:
        objects.append(_stored(b.daemon_set("agent", requests={"cpu": "500m"})))
    if dice.random() < 0.5:
        limit = {dice.choice(("maxUnavailable", "minAvailable")): dice.choice((1, 1, "50%"))}
        selector = dice.choice((b.selector("web"), {"matchLabels": {"team": "shop"}}))
        objects.append(b.disruption_budget("web", selector=selector, **limit))
    if dice.random() < 0.1:
        hard = {dice.choice(("pods", "count/pods")): dice.randint(2, 5)}
        objects.append(b.resource("v1", "ResourceQuota", "team", spec={"hard": hard}))
    return objects


def rollout_case(seed):
    """An Argo Rollout of any strategy on tight nodes: new, updated, or running, perhaps in the middle of an update."""
    dice = Random(f"rollout {seed}")
    nodes = b.nodes(dice.choice((2, 2, 3)), 2)
    for node in nodes:
        node["status"]["allocatable"]["cpu"] = dice.choice(("1", "2", "2", "3", "64"))
    objects = [*nodes, b.priority_class("high", 100)]
    replicas, strategy = dice.choice((1, 2, 2, 2, 3)), _rollout_strategy(dice)

    def version():
        spec = _pod_rules("web", ["web"], dice) if dice.random() < 0.5 else {}
        for constraint in spec.get("topologySpreadConstraints", ()):
            if "matchLabelKeys" in constraint:
                constraint["matchLabelKeys"] = ["rollouts-pod-template-hash"]
        spec |= {"requests": {"cpu": dice.choice(("100m", "500m", "1", "1"))}}
        return b.rollout("web", replicas, strategy, **spec)

    web = version()
    objects += _running_rollout(web, nodes, dice) if dice.random() < 0.35 else [web]
    objects += [dice.choice((web, version()))] if dice.random() < 0.25 else []
    if dice.random() < 0.25:
        objects.append(_autoscaler(web, dice))
        objects[-1]["spec"] |= {"minReplicas": 1, "maxReplicas": 2}
    if dice.random() < 0.25:
        objects += _as_it_stands(b.deployment("db", 1, requests={"cpu": "1"}), nodes, dice)
    if dice.random() < 0.4:
        objects.append(b.disruption_budget("web", **{dice.choice(("maxUnavailable", "minAvailable")): 1}))
    if dice.random() < 0.12:
        objects.append(b.resource("v1", "ResourceQuota", "team", spec={"hard": {"pods": dice.randint(2, 5)}}))
    return objects


def _rollout_strategy(dice):
    fields = {}
    if dice.random() < 0.2:
        fields["antiAffinity"] = dice.choice(({REQUIRED: {}}, {PREFERRED: {"weight": 50}}))
    if dice.random() < 0.25:
        return b.blue_green(previewReplicaCount=dice.choice((None, None, 1, 3)), **fields)
    steps = dice.choices((0, 20, 50, 50, 80, 100, {"pause": {}}), k=dice.choice((0, 1, 1, 2, 2)))
    if dice.random() < 0.1:
        fields["replicaProgressThreshold"] = dice.choice(
            ({"type": "Percent", "value": 50}, {"type": "Pods", "value": 1})
        )
    if dice.random() < 0.55:
        limits = dice.choice((None, None, b.rolling(0, 1), b.rolling(1, 1), b.rolling(2, 0)))
        return b.canary(*steps, **fields, **(limits["rollingUpdate"] if limits else {}))
    if dice.random() < 0.3:
        scale = dice.choice(({"replicas": 1}, {"replicas": 3}, {"weight": 100}))
        steps.insert(dice.randint(0, len(steps)), {"setCanaryScale": scale})
    return b.canary(*steps, trafficRouting={}, dynamicStableScale=dice.random() < 0.5, **fields)


def _running_rollout(rollout, nodes, dice):
    """Its stable pods, of which one may crash, and perhaps some of a canary."""
    sets = {"stable": dice.choices(nodes, k=rollout["spec"]["replicas"])}
    sets |= {"canary": dice.choices(nodes, k=1)} if dice.random() < 0.5 else {}
    hosts = {digest: [node["metadata"]["name"] for node in own] for digest, own in sets.items()}
    return running_rollout(rollout, hosts, crashing=dice.random() < 0.15, currentStepIndex=dice.randint(0, 1))


def _as_it_stands(workload, nodes, dice):
    """The workload as a new manifest, as one that may be unchanged, or as the cluster has it. A pod may crash."""
    if dice.random() < 0.45:
        return [workload]
    pods = _running(workload, nodes, dice)
    if dice.random() < 0.2:
        crashing = {"name": "main", "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
        pods[0]["status"] = {"phase": "Running", "containerStatuses": [crashing]}
    stored = _stored(workload)
    return [*dice.choice(([stored], [stored], [workload], [stored, workload])), *pods]


def _stored(obj):
    return obj | {"metadata": obj["metadata"] | {"uid": "1"}}


def _batch(spec, dice):
    job = b.job("task", **spec)
    match dice.randrange(4):
        case 0:
            job["spec"]["completions"] = 2
        case 1:
            events = dice.choice(("pre-install,pre-upgrade", "post-install,post-upgrade", "post-install"))
            job["metadata"]["annotations"] = {"helm.sh/hook": events}
        case _:
            schedule = {"schedule": "0 * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": job["spec"]}}
            return b.resource("batch/v1", "CronJob", "task", "default", spec=schedule)
    return job


def steps_for(objects, seed):
    dice = Random(f"steps {seed}")
    nodes = [obj["metadata"] for obj in objects if obj["kind"] == "Node"] or [
        {"name": "node-1", "labels": {ZONE: "zone-a"}}
    ]
    scalable = [obj["metadata"]["name"] for obj in objects if obj["kind"] in ("Deployment", "StatefulSet", "Rollout")]
    node = dice.choice(nodes)
    choices = [f"drain {node['name']}", f"node-down {node['name']}", f"zone-down {node['labels'][ZONE]}"]
    choices.append(dice.choice(("upgrade", "upgrade surge")))
    for name in scalable:
        choices += [f"restart {name}", f"restart {name}", f"scale {name} {dice.randint(0, 4)}"]
    return dice.sample(choices, dice.choice((1, 1, 2)))


def with_given_steps(objects, seed):
    """Gives the objects, the value for `cluster` and the steps. Where it can, a shape stands for the nodes."""
    dice = Random(f"given {seed}")
    nodes = [obj for obj in objects if obj["kind"] == "Node"]
    names = [node["metadata"]["name"] for node in nodes]
    one, other, count = dice.choice(names), dice.choice(names), len(nodes)
    choices = [[f"drain {one}"], [f"remove {one}"], [f"drain {one}", f"uncordon {one}"], ["upgrade node"]]
    choices += [["upgrade surge node"], [f"uncordon {other}", f"drain {one}"], [f"resize node {count + 1}"]]
    choices += [[f"resize node {count - 1}"], [f"resize node {count - 1}", f"resize node {count}"]] * 2
    choices += [steps_for(objects, seed)] * 2
    steps = dice.choice(choices)
    if not steps[0].startswith("resize") or any(obj["kind"] == "Pod" for obj in objects):
        return objects, None, steps
    zones = len({node["metadata"]["labels"][ZONE] for node in nodes})
    shape = f"zones={zones},nodes={count},cpu={nodes[0]['status']['allocatable']['cpu']}"
    return [obj for obj in objects if obj not in nodes], shape, steps


def _make_odd(node, dice):
    match dice.randrange(4):
        case 0:
            node["spec"]["taints"] = [b.taint("special", effect=dice.choice(("NoSchedule", "NoExecute")))]
        case 1:
            node["spec"]["unschedulable"] = True
        case 2:
            node["status"]["allocatable"]["cpu"] = "1"
        case 3:
            node["metadata"]["labels"]["disk"] = "hdd"


def _workload(name, names, dice, nodes, size):
    spec = _pod_rules(name, names, dice)
    replicas = dice.randint(1, 2 + 2 * size - len(names))
    others = []
    kind = dice.choices(("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet"), (10, 5, 2, 1, 1))[0]
    if kind == "Deployment":
        strategy = dice.choice((None, None, b.rolling(1, 1), b.rolling(0, 1), b.rolling(2, 0), {"type": "Recreate"}))
        if dice.random() < 0.1:
            spec["volumes"] = [b.claim_volume(name)]
            others.append(b.resource("v1", "PersistentVolumeClaim", name, spec=b.claim_spec("disk")))
        made = b.deployment(name, replicas, strategy=strategy, **spec)
    elif kind == "StatefulSet":
        fields = {"podManagementPolicy": dice.choice(("OrderedReady", "Parallel"))}
        if dice.random() < 0.4:
            fields["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]
            others += _volumes(name, nodes, dice) if nodes and dice.random() < 0.3 else ()
        if dice.random() < 0.2:
            partitioned = {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}
            fields["updateStrategy"] = dice.choice((partitioned, {"type": "OnDelete"}))
        made = b.stateful_set(name, replicas, fields=fields, **spec)
    elif kind == "DaemonSet":
        made = b.daemon_set(name, strategy=dice.choice((None, b.rolling(1, 0))), **spec)
    elif kind == "ReplicaSet":
        made = b.workload(kind, name, {"replicas": replicas}, **spec)
    else:
        made = b.job(name, replicas, **spec)
    if dice.random() < 0.35:
        others.append(
            b.disruption_budget(name, **dice.choice(({"maxUnavailable": 1}, {"minAvailable": 1}, {"minAvailable": 2})))
        )
    if kind in ("Deployment", "StatefulSet") and dice.random() < 0.15:
        others.append(_autoscaler(made, dice))
    if kind != "Job" and nodes and "volumeClaimTemplates" not in made["spec"] and dice.random() < 0.35:
        others += _running(made, nodes, dice)
    if kind != "Job" and dice.random() < 0.15:
        update = b.workload(kind, name, made["spec"], **_pod_rules(name, names, dice))
        others.append(update)
    return [made, *others]


def idling(objects):
    """The same case, with a ScaledObject that may scale to zero in place of each autoscaler."""

    def scaled(spec):
        bounds = {"minReplicaCount": spec["minReplicas"], "maxReplicaCount": spec["maxReplicas"]}
        own = {"scaleTargetRef": spec["scaleTargetRef"], "idleReplicaCount": 0, **bounds}
        return b.resource("keda.sh/v1alpha1", "ScaledObject", spec["scaleTargetRef"]["name"], spec=own)

    return [scaled(one["spec"]) if one["kind"] == "HorizontalPodAutoscaler" else one for one in objects]


def _autoscaler(workload, dice):
    name, replicas = workload["metadata"]["name"], workload["spec"]["replicas"]
    limits = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": workload["kind"], "name": name},
        "minReplicas": dice.randint(1, replicas),
        "maxReplicas": replicas + dice.randint(1, 2),
    }
    return b.resource("autoscaling/v2", "HorizontalPodAutoscaler", name, spec=limits)


def _pod_rules(name, names, dice):
    spec, affinity, spread = {}, {}, []
    if dice.random() < 0.7:
        spec["requests"] = {"cpu": dice.choice(("100m", "500m", "1"))}
    for key in (ZONE, HOSTNAME):
        if dice.random() < 0.35:
            fields = {}
            if dice.random() < 0.4:
                fields["matchLabelKeys"] = ["pod-template-hash"]
            if dice.random() < 0.4:
                fields["nodeTaintsPolicy"] = "Honor"
            if not fields and dice.random() < 0.1:
                fields["labelSelector"] = {}
            hard = dice.random() < 0.75
            if hard and dice.random() < 0.1:
                fields["minDomains"] = 3
            spread.append(
                b.spread(dice.choice((name, name, name, *names)), key, dice.choice((1, 1, 1, 2)), hard=hard, **fields)
            )
    if dice.random() < 0.25:
        affinity |= b.apart_from(dice.choice((name, *names)), dice.choice((HOSTNAME, HOSTNAME, ZONE)))
    elif dice.random() < 0.15:
        term = {"topologyKey": HOSTNAME, "labelSelector": b.selector(dice.choice(names))}
        affinity["podAntiAffinity"] = {PREFERRED: [{"weight": 50, "podAffinityTerm": term}]}
    if dice.random() < 0.12:
        affinity |= b.beside(dice.choice(names), dice.choice((HOSTNAME, ZONE)))
    if dice.random() < 0.1:
        affinity |= b.on_nodes("disk", "hdd", operator="NotIn")
    if dice.random() < 0.08:
        spec["host_port"] = 80
    if dice.random() < 0.12:
        spec["priorityClassName"] = "high"
    if dice.random() < 0.12:
        timed = {"key": "special", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
        spec["tolerations"] = [dice.choice(({"operator": "Exists"}, timed))]
    return spec | {"affinity": affinity, "topologySpreadConstraints": spread}


def _volumes(name, nodes, dice):
    disk = {"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}
    hosts = [dice.choice(nodes)["metadata"]["name"] for _ in range(3)]
    specs = [
        disk | {"local": {"path": "/data"}, "nodeAffinity": {"required": b.node_terms(HOSTNAME, host)}}
        for host in hosts
    ]
    return [b.resource("v1", "PersistentVolume", f"{name}-{number}", spec=spec) for number, spec in enumerate(specs)]


def _running(workload, nodes, dice):
    """Its pods, anywhere at all: the rules may have been different when they were placed."""
    kind, name, template = workload["kind"], workload["metadata"]["name"], workload["spec"]["template"]
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": "1", "controller": True}
    revision = {"controller-revision-hash": "old"}
    if kind == "Deployment":
        owner, revision = owner | {"kind": "ReplicaSet", "name": f"{name}-old"}, {"pod-template-hash": "old"}
    hosts = nodes if kind == "DaemonSet" else dice.choices(nodes, k=workload["spec"]["replicas"])
    pods = []
    for number, host in enumerate(hosts):
        spec = template["spec"] | {"nodeName": host["metadata"]["name"]}
        pods.append(b.resource("v1", "Pod", f"{name}-{number}", "default", spec=spec))
        pods[-1]["metadata"] |= {"labels": template["metadata"]["labels"] | revision, "ownerReferences": [owner]}
    return pods
