"""VolumeBinding: a node must reach the pod's volumes, and be able to get one for each claim that has none."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from podplan._kube.cluster import storage
from podplan._kube.cluster.masks import EVERY_NODE, Mask, union
from podplan._kube.objects.labels import HOSTNAME, SELECTED_NODE
from podplan._kube.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan._kube.scheduling.levels import Levels
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import NoVolume, UnusableClaim, VolumeOutOfReach
from podplan._kube.scheduling.volumes import (
    UNBOUND_IMMEDIATE,
    Claim,
    new_disk_topology,
    provisioning_nodes,
    reach,
    storage_capacity,
    storage_request,
    suitable_volumes,
    volume_terms,
)
from podplan._kube.versions import Behaviour

Bindings = tuple[storage.ClaimBinding, ...]


class _Wish(NamedTuple):
    """A claim that gets its volume once the node is chosen."""

    claim: Claim
    declared: PersistentVolumeClaim
    storage_class: StorageClass
    volumes: list[tuple[PersistentVolume, Mask]]
    """Those that suit it, smallest first, each with the nodes that reach it."""
    provisionable: Mask


class VolumeBinding(Plugin):
    reports_every_failure = True

    def refusal(self) -> PreFilterRejection | None:
        for claim in sorted(self.subject.claims, key=lambda claim: claim.problem == UNBOUND_IMMEDIATE):
            if claim.problem:
                return PreFilterRejection(claim.problem, claim.use.path, UnusableClaim(claim.key))
        return None

    def only_nodes(self) -> set[str] | None:
        if not self.subject.claims or not self.version.has(Behaviour.LOCAL_VOLUME_NARROWS_NODES):
            return None
        volumes = [
            self.cluster.storage.volumes.get(claim.volume_name) for claim in self.subject.claims if claim.volume_name
        ]
        hosts = [names for volume in volumes if volume and (names := _hostnames(volume))]
        return set.intersection(*hosts) if hosts and all(volumes) else None

    def checks(self) -> Iterator[Check]:
        reachable: list[tuple[Claim, Mask]] = []
        for claim in self.subject.claims:
            if claim.topology is not None:
                reachable.append((claim, self.index.labelled(claim.topology)))
            elif volume := self.cluster.storage.volumes.get(claim.volume_name or ""):
                reachable.append((claim, reach(self.cluster, volume)))
            elif claim.volume_name:
                message = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
                yield Check(message, ~union(~nodes for _, nodes in reachable), partial(_unusable, claim))
                break
        if reachable:
            reworded = self.version.has(Behaviour.VOLUME_AFFINITY_REWORDED)
            conflict = (
                "didn't match PersistentVolume's node affinity" if reworded else "had volume node affinity conflict"
            )
            yield Check(f"node(s) {conflict}", union(~nodes for _, nodes in reachable), partial(_far, reachable))
        if self._wishes:
            unserved = list(self._unserved())
            message = "node(s) didn't find available persistent volumes to bind"
            yield Check(message, union(nodes for _, nodes in unserved), partial(self._no_volume, unserved))

    @cached_property
    def _wishes(self) -> list[_Wish]:
        wishes = {}
        for claim in self.subject.claims:
            if (declared := claim.declared) and claim.waits_for:
                nodes, selected = (
                    provisioning_nodes(self.cluster, claim.waits_for),
                    declared.metadata.annotations.get(SELECTED_NODE),
                )
                settled = selected is not None or declared.spec.volume_name
                suitable = [] if settled else suitable_volumes(self.cluster.storage, declared)
                volumes = [(volume, reach(self.cluster, volume)) for volume in suitable]
                nodes &= EVERY_NODE if selected is None else self.index.named([selected])
                wishes[claim.key] = _Wish(claim, declared, claim.waits_for, volumes, nodes)
        return sorted(wishes.values(), key=lambda wish: storage_request(wish.declared))

    def _unserved(self) -> Iterator[tuple[_Wish, Mask]]:
        """On each node the smallest claim chooses first, and takes the smallest volume that is left."""
        taken_on: dict[str, Mask] = {}
        for wish in self._wishes:
            looking = self.index.present
            for volume, nodes in wish.volumes:
                if found := looking & nodes & ~taken_on.get(volume.name, 0):
                    taken_on[volume.name] = taken_on.get(volume.name, 0) | found
                    looking ^= found
            yield wish, looking & ~wish.provisionable

    def _no_volume(self, unserved: list[tuple[_Wish, Mask]], node: int) -> Iterator[Evidence]:
        for wish, nodes in unserved:
            if nodes >> node & 1:
                yield wish.claim.use.path, NoVolume(wish.claim.key, self.cluster.storage.class_name(wish.declared))

    def raw_scores(self, nodes: Mask) -> Levels | None:
        return None if self.version.has(Behaviour.VOLUME_BINDING_SCORE_SKIPPED) else {0: nodes}

    def bindings(self, node: int) -> list[Bindings]:
        """What placing the pod on this node may bind. Of volumes that are alike, only the first is offered."""
        alternatives: list[Bindings] = [()]
        for wish in self._wishes:
            # The claim of an ephemeral volume goes with its pod, and leaves nothing for the next to find.
            if wish.claim.use.claim:
                alternatives = [
                    (*earlier, choice) for earlier in alternatives for choice in self._choices(wish, node, earlier)
                ]
        return alternatives or [()]

    def _choices(self, wish: _Wish, node: int, earlier: Bindings) -> list[storage.ClaimBinding]:
        taken = {binding.volume for binding in earlier}
        free = [(volume, nodes) for volume, nodes in wish.volumes if nodes >> node & 1 and volume.name not in taken]
        if not free:
            topology = new_disk_topology(self.cluster, wish.declared, wish.storage_class, node)
            return [storage.ClaimBinding(wish.claim.key, None, topology)] if wish.provisionable >> node & 1 else []
        kinds: dict[object, str] = {}
        for volume, nodes in free:
            if storage_capacity(volume) == storage_capacity(free[0][0]):
                kinds.setdefault((nodes, volume.spec.access_modes, *volume.metadata.labels.items()), volume.name)
        return [storage.ClaimBinding(wish.claim.key, name) for name in kinds.values()]


def _hostnames(volume: PersistentVolume) -> set[str]:
    names: set[str] = set()
    for term in volume_terms(volume):
        lists = [
            set(entry.values) for entry in term.match_expressions if (entry.key, entry.operator) == (HOSTNAME, "In")
        ]
        names |= set.intersection(*lists) if lists else set()
    return names


def _unusable(claim: Claim, node: int) -> list[Evidence]:
    return [(claim.use.path, UnusableClaim(claim.key))]


def _far(reachable: list[tuple[Claim, Mask]], node: int) -> Iterator[Evidence]:
    for claim, nodes in reachable:
        if not nodes >> node & 1:
            yield claim.use.path, VolumeOutOfReach(claim.key, claim.volume_name, nodes)
