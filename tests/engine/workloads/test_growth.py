"""The work of a seeded run grows with the number of pods, and not with its square."""

import cProfile
import pstats

import pytest

import podplan
from conformance import builders as b

DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": b.claim_spec("disk")}]}


def calls_for(replicas, binding_mode):
    disks = b.resource("storage.k8s.io/v1", "StorageClass", "disk", provisioner="csi", volumeBindingMode=binding_mode)
    database = b.stateful_set("db", replicas, fields=DISKS, topologySpreadConstraints=[b.spread("db", max_skew=500)])
    with cProfile.Profile() as profile:
        (outcome,) = podplan.simulate(*b.nodes(6), disks, database, steps=["restart db"]).outcomes
    assert sum(outcome.placement["StatefulSet/default/db"].values()) == replicas
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("binding_mode", ["WaitForFirstConsumer", "Immediate"])
def test_a_stateful_sets_step_does_not_look_at_every_ordinal(binding_mode):
    calls_for(1, binding_mode)  # The first run also imports modules.
    assert calls_for(120, binding_mode) < 4.2 * calls_for(30, binding_mode)
