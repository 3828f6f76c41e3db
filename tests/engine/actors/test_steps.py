"""`simulate`'s steps, for each kind of workload."""

import json

import pytest

import podplan
from conformance import builders as b
from conformance.builders import HOSTNAME

WEB = "Deployment/default/web"
THREE = b.nodes(3)


def outcomes(*objects, steps=(), **options):
    simulation = podplan.simulate(*objects, steps=steps, all_outcomes=True, **options)
    assert simulation.complete
    return simulation.outcomes


def placements(found, workload=WEB):
    return {tuple(outcome.placement[workload].items()) for outcome in found}


def file_of(tmp_path, *objects):
    path = tmp_path / "next.json"
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def test_interchangeable_nodes_give_mirrored_outcomes():
    assert placements(outcomes(*THREE, b.deployment("web", 1))) == {((f"node-{n}", 1),) for n in (1, 2, 3)}


def test_pods_that_stand_are_not_mirrored():
    running = b.pod("web-0", {"app": "web"}, nodeName="node-1")
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": True}
    running["metadata"]["ownerReferences"] = [owner]
    objects = [
        *b.nodes(2),
        b.stateful_set("web", 1),
        running,
        b.pod("tenant", nodeName="node-2"),
        b.deployment("db", 1),
    ]
    assert placements(outcomes(*objects), "StatefulSet/default/web") == {(("node-1", 1),)}


def test_every_seeded_run_is_among_all_outcomes():
    objects, steps = [*b.nodes(4), b.deployment("web", 3, topologySpreadConstraints=[b.spread("web")])], ["restart web"]
    seeded = [podplan.simulate(*objects, steps=steps, seed=seed).outcomes[0] for seed in range(20)]
    assert len(placements(seeded)) > 1
    assert placements(seeded) <= placements(outcomes(*objects, steps=steps))


def test_a_stateful_set_comes_back_to_its_disks():
    disks = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}
    for seed in range(5):
        before, after = (
            podplan.simulate(*THREE, b.stateful_set("db", 2, fields=disks), steps=steps, seed=seed).outcomes[0]
            for steps in ([], ["scale db 0", "scale db 2"])
        )
        assert before.placement == after.placement


def test_an_ordered_stateful_set_waits_for_its_first_pending_pod():
    def pending(policy):
        db = b.stateful_set("db", 6, fields={"podManagementPolicy": policy}, affinity=b.apart_from("db"))
        return {outcome.pending[0].count for outcome in outcomes(*THREE, db)}

    assert (pending("OrderedReady"), pending("Parallel")) == ({1}, {3})


def test_a_partition_keeps_the_lower_ordinals_on_the_old_template(tmp_path):
    fields = {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 2}}}
    old, new = (b.stateful_set("db", 3, fields=fields, nodeSelector={HOSTNAME: f"node-{n}"}) for n in (1, 2))
    found = outcomes(*THREE, old, steps=[f"apply {file_of(tmp_path, new)}"])
    assert [(one.placement["StatefulSet/default/db"], one.stuck) for one in found] == [
        ({"node-1": 2, "node-2": 1}, False)
    ]


def test_a_drain_leaves_daemons_and_does_not_bring_back_a_bare_pod():
    objects = [*THREE, b.daemon_set("agent"), b.pod("alone", nodeSelector={HOSTNAME: "node-1"})]
    (found,) = outcomes(*objects, steps=["drain node-1"])
    assert found.placement == {
        "DaemonSet/default/agent": {"node-1": 1, "node-2": 1, "node-3": 1},
        "Pod/default/alone": {},
    }
    assert not found.stuck


def test_a_quota_can_leave_any_node_without_its_daemon():
    nodes = [b.node(f"node-{cpu}", cpu=str(cpu)) for cpu in (2, 4, 8)]
    quota = b.resource("v1", "ResourceQuota", "team", spec={"hard": {"pods": 2}})
    assert len(placements(outcomes(*nodes, quota, b.daemon_set("agent")), "DaemonSet/default/agent")) == 3


def test_pods_that_are_placed_while_their_disk_is_made_share_its_node():
    claim = b.resource("v1", "PersistentVolumeClaim", "data", spec=b.claim_spec("disk"))
    found = outcomes(*b.nodes(2, zones=1), claim, b.deployment("web", 2, volumes=[b.claim_volume("data")]))
    assert {(len(one.placement[WEB]), one.stuck) for one in found} == {(1, False), (2, True)}


def test_a_budget_that_a_step_applies_holds_from_then_on(tmp_path):
    apply = f"apply {file_of(tmp_path, b.disruption_budget('web', maxUnavailable=0))}"
    objects = [*THREE, b.deployment("web", 3)]
    assert {one.stuck for one in outcomes(*objects, steps=["drain node-1", apply])} == {False}
    assert {one.stuck for one in outcomes(*objects, steps=[apply, "drain node-1"])} == {True}


def test_a_node_that_a_step_applies_takes_a_pending_pod(tmp_path):
    objects = [*THREE, b.deployment("web", 4, affinity=b.apart_from("web"))]
    (found,) = outcomes(*objects, steps=[f"apply {file_of(tmp_path, b.node('extra'))}"])
    assert (found.placement[WEB]["extra"], found.stuck) == (1, False)


@pytest.mark.parametrize(("step", "stuck"), [("upgrade", True), ("upgrade surge", False)])
def test_an_upgrade_needs_a_surge_node_when_the_nodes_are_full(step, stuck):
    objects = [*THREE, b.deployment("web", 6, requests={"cpu": "2"}), b.disruption_budget("web", maxUnavailable=1)]
    assert {one.stuck for one in outcomes(*objects, steps=[step])} == {stuck}


def test_a_pool_grows_from_zero_for_a_pod_that_would_fit():
    found = outcomes(b.deployment("web", 2, requests={"cpu": "3"}), cluster="zones=1,nodes=0..5,cpu=4")
    assert {(one.nodes_added, one.stuck) for one in found} == {(2, False)}


def test_a_new_node_must_have_room_beside_the_daemons():
    objects = [b.daemon_set("agent", requests={"cpu": "2"}), b.deployment("web", 1, requests={"cpu": "3"})]
    assert {(one.nodes_added, one.stuck) for one in outcomes(*objects, cluster="zones=1,nodes=1..5,cpu=4")} == {
        (0, True)
    }


def test_a_search_that_is_cut_short_says_so():
    simulation = podplan.simulate(
        *b.nodes(6), b.deployment("web", 6), steps=["restart web"], all_outcomes=True, budget=0
    )
    assert (simulation.complete, simulation.outcomes) == (False, ())


def test_every_bad_step_is_reported():
    steps = ["restart wbe", "scale web -1", "drain node-9", "zone-down", "jump", "scale agent 2"]
    with pytest.raises(podplan.InputError) as caught:
        podplan.simulate(*THREE, b.deployment("web"), b.daemon_set("agent"), steps=steps)
    causes = [
        "no workload 'wbe'",
        "whole number",
        "no node 'node-9'",
        "zone-down ZONE",
        "no such step",
        "cannot be scaled",
    ]
    assert all(cause in problem.cause for cause, problem in zip(causes, caught.value.problems, strict=True))
