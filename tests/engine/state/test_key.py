"""Each field of a state is in its key, or is exempt by name. Otherwise the search would take two states for one."""

import pytest

from conformance import builders as b
from podplan._engine.actors.node_upgrade import NodeUpgrader, Upgrade
from podplan._engine.reductions.state_key import StateMarker
from podplan._engine.setup import Setup
from podplan._engine.state.pods import READY, Pods
from podplan._engine.state.state import State
from podplan._kube.cluster.storage import ClaimBinding
from podplan._sources.load import load
from podplan._sources.options import InputOptions

EXEMPT = {
    "world": "All the states of a search share it.",
    "policies": "It follows from the position in the script.",
    "event": "It is the past, which has no bearing on the future.",
    "active": "It only lists where to look for steps.",
    "_owned": "It only says which parts a copy may change in place.",
    "in_transit": "It is an index of `groups`.",
    "_roster": "It is an index of `groups`.",
    "_roster_revision": "It only says when that index must be made again.",
}
BINDING = ClaimBinding("default/data", "volume")
OTHER_VALUES = {
    "changed": lambda variant: {},
    "nodes": lambda variant: {0: None},
    "position": lambda variant: 7,
    "has_preempted": lambda variant: True,
    "choosing": lambda variant: variant.revision,
    "draining": lambda variant: 0,
    "notes": lambda variant: {NodeUpgrader: Upgrade(frozenset([0]), {})},
    "desired": lambda variant: None,
    "groups": lambda variant: {(variant, READY): {0: 1}},
    "listed": lambda variant: {variant: 1},
    "claims": lambda variant: {BINDING.claim: None},
    "provisioning": lambda variant: (BINDING,),
    "volumes": lambda variant: {BINDING.claim: BINDING},
}


@pytest.mark.parametrize("field", [name for name in (*State.__slots__, *Pods.__slots__) if name not in EXEMPT])
def test_a_change_of_the_field_changes_the_key(field):
    setup = Setup(load(InputOptions(paths=(*b.nodes(2), b.deployment("web")))))
    state, (workload,) = setup.start(), setup.named
    setup.script()[0].start(state, None)
    before = StateMarker().marks(state)
    assert StateMarker().marks(state.copy()) == before
    holder = state if field in State.__slots__ else state.edit(workload)
    setattr(holder, field, OTHER_VALUES[field](setup.world.variants.new(workload.latest)))
    assert StateMarker().marks(state) != before
