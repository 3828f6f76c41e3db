"""`pack` on hand-made cases, and against every placement of tiny seeded ones."""

import subprocess
import sys
from collections import Counter
from random import Random

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.packing import Squeeze, pack
from podplan._engine.setup import Setup
from podplan._engine.state.pods import BOUND, PENDING, READY, TERMINATING
from podplan._kube.cluster.masks import members
from podplan._sources.load import load
from podplan._sources.options import InputOptions

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


def nodes(*sizes, zones="abc"):
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"n{i}", "labels": {HOST: f"n{i}", ZONE: zones[i % len(zones)]}},
            "status": {"allocatable": {"cpu": str(cpu), "memory": "8Gi", "pods": "110"}},
        }
        for i, cpu in enumerate(sizes)
    ]


def workload(name, replicas, cpu, *, kind="Deployment", memory=1, port=None, **rules):
    container = {"name": "main", "image": "app", "resources": {"requests": {"cpu": str(cpu), "memory": f"{memory}Gi"}}}
    if port:
        container["ports"] = [{"containerPort": port, "hostPort": port}]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **rules}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    if kind != "DaemonSet":
        spec["replicas"] = replicas
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def about(key, *apps):
    expression = {"key": "app", "operator": "In", "values": list(apps)}
    return {"topologyKey": key, "labelSelector": {"matchExpressions": [expression]}}


def spread(key, *apps, **fields):
    return {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **about(key, *apps), **fields}


def apart(key, app):
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [about(key, app)]}}


def beside(key, app):
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [about(key, app)]}}


def squeeze(*objects, lost=None, **fields):
    """The question about the last pod of `web`."""
    context = CheckContext(Setup(load(InputOptions(paths=objects)), for_check=True), 0, None)
    bounds = ProofContext(context).after(context.outages[lost] if lost else None)
    web = next(one for one in context.setup.named if one.name == "web")
    most = 0 if web.kind.per_node else web.replicas - 1
    variant = context.world.variants.new(web.latest, most if web.kind.has_ordinals else 0)
    return Squeeze(context.relations, bounds, variant, range(most, most + 1), **fields)


def placement(state, phases=BOUND):
    return Counter(
        (one.name, node)
        for one in state.world.workloads.values()
        for _, _, node, count in state.pods(one).each(phases)
        for _ in range(count)
    )


def test_fragments_leave_no_node_with_room():
    state = pack(squeeze(*nodes(4, 4), workload("web", 1, 3), workload("other", 2, 2))).state
    assert placement(state) == {("other", 0): 1, ("other", 1): 1}
    assert placement(state, (PENDING,)) == {("web", -1): 1}


def test_pods_that_cannot_share_a_node_cannot_fill_it():
    def asked(**rules):
        return squeeze(*nodes(4, 4), workload("web", 1, 2), workload("other", 4, 2, **rules))

    assert pack(asked()).state
    for rules in ({"affinity": apart(HOST, "other")}, {"port": 80}):
        assert not asked(**rules).is_refuted_by_counting()
        assert pack(asked(**rules)).is_impossible


def test_counting_minds_the_spread_of_other_workloads():
    def asked(**rules):
        return squeeze(*nodes(6, 6, 6), workload("web", 1, 1), workload("other", 6, 2, **rules), lost="a")

    assert pack(asked()).state
    assert asked(topologySpreadConstraints=[spread(ZONE, "other")]).is_refuted_by_counting()


def test_counting_asks_that_every_open_zone_is_filled():
    web = workload("web", 2, 1, topologySpreadConstraints=[spread(ZONE, "web")])
    assert squeeze(*nodes(4, 4, 4), web, workload("other", 1, 4)).is_refuted_by_counting()
    enough = squeeze(*nodes(4, 4, 4), web, workload("other", 2, 4))
    assert not enough.is_refuted_by_counting()
    assert pack(enough).state


def test_a_tight_packing_is_found_on_too_many_nodes_for_the_solver():
    others = [workload(f"big-{number}", 2, 3, memory=number / 100) for number in range(1, 41)]
    state = pack(squeeze(*nodes(*[7] * 80), workload("web", 1, 1), *others, workload("small", 160, 2))).state
    assert Counter(node for _, node in placement(state).elements()) == dict.fromkeys(range(80), 3)


def test_the_solver_finds_the_packing_that_the_greedy_one_misses():
    others = workload("big", 1, 6), workload("middle", 2, 4), workload("small", 2, 3)
    state = pack(squeeze(*nodes(11, 9), workload("web", 1, 1), *others)).state
    assert placement(state) == {("middle", 0): 2, ("small", 0): 1, ("big", 1): 1, ("small", 1): 1}


def test_a_lost_zone_holds_the_minimum_at_zero():
    web = workload("web", 3, 1, topologySpreadConstraints=[spread(ZONE, "web")])
    assert pack(squeeze(*nodes(4, 4, 4), web)).is_impossible
    assert placement(pack(squeeze(*nodes(4, 4, 4), web, lost="a")).state) == {("web", 1): 1, ("web", 2): 1}


def test_siblings_of_a_stateful_set_have_the_other_ordinals():
    asked = squeeze(*nodes(4, 4), workload("web", 3, 1, kind="StatefulSet", affinity=apart(HOST, "web")))
    pods = pack(asked).state.pods(asked.variant.workload)
    assert {variant.ordinal: phase for variant, phase in pods.groups} == {0: READY, 1: READY, 2: PENDING}


def test_one_full_node_shuts_out_a_daemon():
    web = workload("web", None, 1, kind="DaemonSet")
    state = pack(squeeze(*nodes(8, 4), web, workload("other", 2, 2))).state
    assert (placement(state), placement(state, (PENDING,))) == ({("other", 1): 2}, {("web", 1): 1})
    assert pack(squeeze(*nodes(8, 4), web, workload("other", 2, 2, affinity=apart(HOST, "other")))).is_impossible


def test_a_daemon_is_shut_out_where_the_others_can_go_and_not_on_a_small_tainted_pool():
    cluster = nodes(2, 2, 2, 8)
    for node in cluster[:3]:
        node["spec"] = {"taints": [{"key": "reserved", "effect": "NoSchedule"}]}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}

    def asked(replicas):
        db = workload("db", replicas, 2, kind="StatefulSet")
        db["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        web = workload("web", None, 1, kind="DaemonSet", tolerations=[{"operator": "Exists"}])
        return squeeze(*cluster, web, db)

    assert placement(pack(asked(4)).state) == {("db", 3): 4}
    assert pack(asked(3)).is_impossible


def test_terminating_pods_take_room_only_before_rest():
    objects = *nodes(4), workload("web", 1, 1), workload("other", 1, 2)
    assert pack(squeeze(*objects)).is_impossible
    assert placement(pack(squeeze(*objects, at_rest=False)).state, (TERMINATING,)) == {("other", 0): 1}


def test_a_companion_is_placed_before_the_pod_is_shut_out():
    web = workload("web", 1, 2, affinity=beside(HOST, "cache"))
    state = pack(squeeze(*nodes(4, 4), web, workload("cache", 1, 1), workload("other", 1, 2))).state
    assert placement(state) == {("cache", 0): 1, ("other", 0): 1}
    assert pack(squeeze(*nodes(4, 4), web, workload("cache", 1, 1))) == (False, None)


def test_pods_that_would_be_preempted_shut_nothing_out():
    high = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9}
    objects = *nodes(4), high, workload("web", 1, 2, priorityClassName="high", affinity=apart(ZONE, "other"))
    assert pack(squeeze(*objects, workload("other", 1, 1))).state is None
    assert pack(squeeze(*objects, workload("other", 1, 1), at_rest=False)).state


def test_the_solver_is_not_imported_until_it_is_needed():
    code = "import sys, podplan._analyses.check.proofs.packing; sys.exit('ortools' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def tiny_case(seed):
    rng, names = Random(seed), ["web", "one", "two"]

    def some(name):
        rules, key, other = {}, rng.choice([ZONE, HOST]), rng.choice([name, *names])
        if rng.random() < 0.3:
            rules["affinity"] = apart(key, other)
        if rng.random() < (0.6 if name == "web" else 0.25):
            counted = rng.sample(names, rng.choice([1, 2, 3])) if name == "web" else [name]
            rules["topologySpreadConstraints"] = [
                spread(key, *counted, maxSkew=rng.choice([1, 1, 2]), minDomains=rng.choice([1, 1, 3]))
                for key in rng.sample([ZONE, HOST], rng.choice([1, 1, 2]))
            ]
        port = 80 if rng.random() < 0.15 else None
        return workload(
            name,
            rng.randint(1, 2 if name == "two" else 3),
            rng.randint(1, 3),
            memory=rng.randint(1, 4),
            port=port,
            **rules,
        )

    cluster = nodes(*(rng.randint(3, 8) for _ in range(rng.choice([3, 3, 3, 4]))), zones=rng.choice(["ab", "abc"]))
    return squeeze(*cluster, *map(some, names), lost=rng.choice([None, None, None, "a"]))


def can_be_shut_out(asked):
    """Tries every placement of any number of each workload's pods, with any skew that the bounds leave possible."""
    own, bounds = asked.variant.workload, asked.bounds
    world = bounds.state.world
    pods = [one for one, count in {**bounds.floating, own: asked.siblings[-1]}.items() for _ in range(count)]

    def is_too_skewed(state, variant, node):
        for key in (rule.topology_key for rule in variant.cls.spread if variant.workload is not own):
            domain, cap = (
                world.cluster.node_index.domains(key).around(node),
                bounds.most_in_a_domain(variant.workload, key),
            )
            held = sum(
                count for other, count in state.pods(variant.workload).by_node(BOUND).items() if domain >> other & 1
            )
            if cap is not None and held >= cap:
                return True
        return False

    def search(state, position, lowest):
        if not state.scheduler().feasible(asked.variant.cls):
            return True
        if position == len(pods):
            return False
        variant = world.variants.new(pods[position].latest)
        following = position + pods[position:].count(pods[position])
        for node in members(state.scheduler().passing(variant.cls, without={"PodTopologySpread"}) >> lowest << lowest):
            if not is_too_skewed(state, variant, node):
                after = state.copy()
                after.begin("suppose")
                after.move(variant, None, READY, node)
                if search(after, position + 1, node if position + 1 < following else 0):
                    return True
        return search(state, following, 0)

    return search(bounds.state, 0, 0)


def test_answers_agree_with_every_placement():
    answers = Counter()
    for seed in range(300):
        asked = tiny_case(seed)
        packing = pack(asked)
        if packing.is_impossible or asked.is_refuted_by_counting():
            assert not can_be_shut_out(asked), seed
            answers["impossible"] += 1
            answers["beyond counting"] += not asked.is_refuted_by_counting()
        elif packing.state:
            assert can_be_shut_out(asked), seed
            assert not packing.state.scheduler().feasible(asked.variant.cls), seed
            assert packing.state.pods(asked.variant.workload).count(BOUND) in asked.siblings, seed
            answers["witnessed"] += 1
    assert answers["impossible"] >= 140
    assert answers["beyond counting"] >= 60
    assert answers["witnessed"] >= 125
