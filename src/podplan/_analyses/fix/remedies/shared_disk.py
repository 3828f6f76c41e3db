"""Pod affinity that keeps the pods of a ReadWriteOnce disk on one node."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.pod import REQUIRED


def propose(target: Target) -> Iterator[Edit]:
    variants = target.context.world.variants
    claims = dict.fromkeys(claim for one in variants.of(target.workload) for claim in one.shared_disks)
    for claim in claims if target.question.hung_by_disks else ():
        # Whichever has the finding, all follow the same workload, since two that wait for each other never start.
        users = sorted(variants.disk_users[claim], key=lambda one: one.kind.finishes)
        leader, *others = (target.beside(one) for one in users)
        for follower in others or [leader]:
            yield from _following(follower, leader, claim.partition("/")[2])


def _following(follower: Target, leader: Target, disk: str) -> Iterator[Edit]:
    terms, selector, name = follower.spec.affinity.pod_affinity.required, leader.own_selector, leader.workload.name
    if selector is None or not follower.is_editable or any(one.topology_key == HOSTNAME for one in terms):
        return
    path = follower.path("affinity", "podAffinity", REQUIRED, len(terms))
    changes = {path: {"topologyKey": HOSTNAME, "labelSelector": selector}}
    purpose = f"so that they run on the node that has the disk {disk}"
    if follower is leader:
        cost = "All the pods share one node, and old and new ones use the disk at the same time."
        yield follower.edit(f"Give the pods affinity to each other, {purpose}.", Loss.STRICTNESS, changes, cost)
    else:
        summary = f"Give the pods of {follower.workload.name} affinity to those of {name}, {purpose}."
        cost = f"Such a pod waits while {name} has none running, or while that node is full."
        yield follower.edit(summary, Loss.FREEDOM, changes, cost)
