"""What must hold on any cluster, tried on seeded random ones."""

from random import Random

import pytest
from msgspec.structs import replace

from conformance import builders as b
from conformance.decisions.random_case import random_case
from podplan._errors import InputError
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.masks import mask_of, members
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import Namespace
from podplan._kube.scheduling.config_file import parse_config
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.read import read_paths
from tests.kube.scheduling.tables import HEADER, load, on, web

VERSION = KubeVersion.default()


def random_cluster(seed):
    """Objects, pods to place and a configuration, less what the API server would refuse."""
    case = random_case(seed)

    def accepted(documents, admission=None):
        for document in documents:
            try:
                for obj in read_paths([document], version=VERSION).objects:
                    yield admission.admit(obj) if admission else obj
            except (InputError, Refused):
                continue

    others = list(accepted(obj for obj in case.objects if obj["kind"] != "Pod"))
    admission = Admission(others, VERSION, assume_missing=True)
    pods = accepted((obj for obj in case.objects if obj["kind"] == "Pod"), admission)
    return [*others, *pods], list(accepted(case.probes, admission)), case.config and parse_config(case.config, "config")


def by_name(named, pod):
    decision, name = named.decide(pod), named.cluster.name_of
    return (
        {name(node) for node in members(decision.feasible)},
        {name(node) for node in members(decision.best)},
        {plugin: {name(node): score for node, score in scores.items()} for plugin, scores in decision.scores.items()},
        decision.message,
        {(name(choice.node), len(choice.pods)) for choice in decision.preemptions},
    )


def changed(obj, rng):
    if isinstance(obj, Node) and rng.random() < 0.5:
        return replace(
            obj, spec=replace(obj.spec, unschedulable=not obj.spec.unschedulable, taints=obj.spec.taints[1:])
        )
    return replace(obj, metadata=replace(obj.metadata, labels=dict(list(obj.metadata.labels.items())[:-1])))


@pytest.mark.parametrize("seed", range(30))
def test_a_cluster_that_has_changed_answers_like_one_built_afresh(seed):
    objects, probes, config = random_cluster(seed)
    rng, named = Random(seed), NamedCluster(objects, VERSION, config)
    current = {obj.id: obj for obj in objects}
    nodes = [obj.name for obj in objects if isinstance(obj, Node)]
    for step in range(25):
        obj, probe = rng.choice(objects), rng.choice(probes[:3])
        if rng.random() < 0.4:
            copy = rng.choice(probes)
            spec = replace(copy.spec, node_name=rng.choice(nodes))
            obj = replace(copy, metadata=replace(copy.metadata, name=f"added-{step}"), spec=spec)
        elif isinstance(obj, Node | Namespace | Pod) and rng.random() < 0.4:
            obj = changed(obj, rng)
        if current.get(obj.id) is obj and obj.kind != "ReplicaSet":
            named.drop(current.pop(obj.id))
        else:
            current[obj.id] = obj
            named.put(obj)
        assert by_name(named, probe) == by_name(NamedCluster(current.values(), VERSION, config), probe)


@pytest.mark.parametrize("seed", range(100, 140))
def test_the_answers_agree_with_each_other(seed):
    objects, probes, config = random_cluster(seed)
    rng, named = Random(seed), NamedCluster(objects, VERSION, config)
    scheduler = named.scheduler
    for cls in map(named.class_of, probes):
        feasible, candidates, decision = scheduler.feasible(cls), scheduler.candidates(cls), scheduler.decide(cls)
        assert candidates & ~feasible == feasible & ~scheduler.eligible(cls) == 0
        assert feasible == scheduler.passing(cls) == named.cluster.node_index.present ^ mask_of(scheduler.reasons(cls))
        node = scheduler.pick(cls, rng)
        if node is None:
            choice = scheduler.preempt(cls, rng)
            assert not feasible
            assert (choice is None) == (not decision.preemptions)
            assert choice is None or choice.node in [possible.node for possible in decision.preemptions]
            continue
        assert candidates >> node & 1
        if decision.totals and not scheduler.samples_nodes(cls):
            top = max(decision.totals.values())
            for slack in (0, 25):
                close = mask_of(node for node, total in decision.totals.items() if total >= top - slack)
                assert scheduler.candidates(cls, slack=slack) == close
        named.cluster.add(cls, node)


def large_cluster(rng):
    """Above 100 nodes, unevenly loaded, with every score that is normalised in play."""
    zones = rng.choice((["a", "b", "c"], ["a", "a", "a", "b", "c"], ["a", "b"], ["a", "b", "c", None]))
    count = rng.randint(110, 260)
    soft = [b.taint("old", effect="PreferNoSchedule")]
    nodes = [b.node(f"node-{n}", zones[n % len(zones)], taints=soft * (rng.random() < 0.1)) for n in range(count)]
    pods = [
        on(rng.randrange(count), f"p{n}", rng.choice(("web", "db")), requests={"cpu": f"{rng.randint(1, 20)}00m"})
        for n in range(rng.choice((5, 80)))
    ]
    near_db = {"weight": 9, "podAffinityTerm": {"topologyKey": b.ZONE, "labelSelector": b.selector("db")}}
    constraints = [b.spread("web", key, rng.randint(1, 3), hard=False) for key in (b.ZONE, b.HOSTNAME)]
    rules = {"topologySpreadConstraints": rng.sample(constraints, rng.randint(1, 2))}
    rules |= {"affinity": {"podAffinity": {b.PREFERRED: [near_db]}}} if rng.random() < 0.4 else {}
    return load([*nodes, *pods], web(requests={"cpu": "1"}, **rules))


@pytest.mark.parametrize("seed", range(15))
def test_candidates_cover_every_sample(seed):
    rng = Random(seed)
    named, pod = large_cluster(rng)
    cls = named.class_of(pod)
    for _ in range(6):
        candidates = named.scheduler.candidates(cls)
        picks = [named.scheduler.pick(cls, rng) for _ in range(60)]
        assert mask_of(picks) & ~candidates == 0
        named.cluster.add(cls, picks[-1])


def test_sampling_can_miss_the_best_node_but_not_a_whole_zone():
    busy = [on(n, f"p{n}", "db", requests={"cpu": "1"}) for n in range(1, 201) if n != 3]
    objects = [*b.nodes(200), *busy, on(1, "a"), on(2, "b")]
    pod = web(topologySpreadConstraints=[b.spread("web", hard=False)])
    named, admitted = load(objects, pod)
    cls, rng = named.class_of(admitted), Random(0)

    assert named.scheduler.candidates(cls) == named.cluster.node_index.labelled([(b.ZONE, "zone-c")])
    assert {named.scheduler.pick(cls, rng) == 2 for _ in range(4)} == {True, False}
    thorough, admitted = load(objects, pod, config={**HEADER, "percentageOfNodesToScore": 100})
    assert thorough.scheduler.candidates(thorough.class_of(admitted)) == 1 << 2


def test_a_seed_decides_the_picks_whatever_was_picked_before():
    named, pod = load(b.nodes(330), web())
    cls = named.class_of(pod)

    def picks():
        rng = Random(5)
        with named.scheduler.one_run(rng, len(named.scheduler.cluster.node_index.known), "5"):
            return [named.scheduler.pick(cls, rng) for _ in range(5)]

    assert picks() == picks()


def test_ties_are_broken_evenly():
    named, pod = load(b.nodes(70), web())
    cls, rng = named.class_of(pod), Random(0)
    assert {named.scheduler.pick(cls, rng) for _ in range(1000)} == set(range(70))


def test_scores_of_a_large_cluster_follow_its_load():
    named, pod = large_cluster(Random(1))
    objects = [node for node in named.cluster.nodes if node]
    named, cls, rng = NamedCluster(objects, VERSION), named.class_of(pod), Random(1)
    for batch in (1, 20, 300):
        for _ in range(batch):
            named.cluster.add(cls, named.scheduler.pick(cls, rng))
        fresh = NamedCluster(objects, VERSION)
        for node, pods in enumerate(named.cluster.pods_on):
            fresh.cluster.add(cls, node, count=sum(pods.values()))
        assert named.scheduler.decide(cls) == fresh.scheduler.decide(cls)
