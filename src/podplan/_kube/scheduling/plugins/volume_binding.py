"""VolumeBinding: a node must reach the pod's volumes, and be able to get one for each claim that has none."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

from podplan._kube.cluster import storage
from podplan._kube.cluster.masks import EVERY_NODE, Mask, union
from podplan._kube.objects.labels import HOSTNAME, SELECTED_NODE
from podplan._kube.objects.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.levels import Levels
from podplan._kube.scheduling.plugin import Check, Evidence, Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import NoVolume, UnusableClaim, VolumeOutOfReach
from podplan._kube.scheduling.volumes import (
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


class _UnboundClaim(NamedTuple):
    """An unbound claim that gets its volume once the node is chosen."""

    claim: Claim
    declared: PersistentVolumeClaim
    storage_class: StorageClass
    volumes: list[tuple[PersistentVolume, Mask]]
    """The volumes that suit the claim, smallest first, each with the nodes that can use it."""
    provisionable: Mask


class VolumeBinding(Plugin):
    reports_every_failure = True

    def refusal(self) -> PreFilterRejection | None:
        for claim in sorted(self.incoming.claims, key=lambda claim: claim.problem == messages.UNBOUND_IMMEDIATE):
            if claim.problem:
                return PreFilterRejection(claim.problem, claim.use.path, UnusableClaim(claim.key))
        return None

    def only_nodes(self) -> set[str] | None:
        if not self.incoming.claims or not self.version.has(Behaviour.LOCAL_VOLUME_NARROWS_NODES):
            return None
        volumes = [
            self.cluster.storage.volumes.get(claim.volume_name) for claim in self.incoming.claims if claim.volume_name
        ]
        hosts = [names for volume in volumes if volume and (names := _hostnames(volume))]
        return set.intersection(*hosts) if hosts and all(volumes) else None

    def checks(self) -> Iterator[Check]:
        reachable: list[tuple[Claim, Mask]] = []
        for claim in self.incoming.claims:
            if claim.topology is not None:
                reachable.append((claim, self.index.labelled(claim.topology)))
            elif volume := self.cluster.storage.volumes.get(claim.volume_name or ""):
                reachable.append((claim, reach(self.cluster, volume)))
            elif claim.volume_name:
                message = messages.VOLUME_GONE
                yield Check(message, ~union(~nodes for _, nodes in reachable), partial(_unusable, claim))
                break
        if reachable:
            reworded = self.version.has(Behaviour.VOLUME_AFFINITY_REWORDED)
            conflict = messages.VOLUME_AFFINITY if reworded else messages.VOLUME_AFFINITY_AT_FIRST
            yield Check(conflict, union(~nodes for _, nodes in reachable), partial(_out_of_reach, reachable))
        if self._unbound_claims:
            unserved = list(self._unserved())
            message = messages.NO_VOLUME_TO_BIND
            yield Check(message, union(nodes for _, nodes in unserved), partial(self._no_volume, unserved))

    @cached_property
    def _unbound_claims(self) -> list[_UnboundClaim]:
        unbound_claims = {}
        for claim in self.incoming.claims:
            if (declared := claim.declared) and claim.waits_for:
                nodes, selected = (
                    provisioning_nodes(self.cluster, claim.waits_for),
                    declared.metadata.annotations.get(SELECTED_NODE),
                )
                settled = selected is not None or declared.spec.volume_name
                suitable = [] if settled else suitable_volumes(self.cluster.storage, declared)
                volumes = [(volume, reach(self.cluster, volume)) for volume in suitable]
                nodes &= EVERY_NODE if selected is None else self.index.named([selected])
                unbound_claims[claim.key] = _UnboundClaim(claim, declared, claim.waits_for, volumes, nodes)
        return sorted(unbound_claims.values(), key=lambda unbound: storage_request(unbound.declared))

    def _unserved(self) -> Iterator[tuple[_UnboundClaim, Mask]]:
        """For each claim, the nodes on which it gets no volume.

        On each node, the smallest claim chooses first and takes the smallest volume that is left.
        """
        taken_on: dict[str, Mask] = {}
        for unbound in self._unbound_claims:
            looking = self.index.present
            for volume, nodes in unbound.volumes:
                if found := looking & nodes & ~taken_on.get(volume.name, 0):
                    taken_on[volume.name] = taken_on.get(volume.name, 0) | found
                    looking ^= found
            yield unbound, looking & ~unbound.provisionable

    def _no_volume(self, unserved: list[tuple[_UnboundClaim, Mask]], node: int) -> Iterator[Evidence]:
        for unbound, nodes in unserved:
            if nodes >> node & 1:
                yield (
                    unbound.claim.use.path,
                    NoVolume(unbound.claim.key, self.cluster.storage.class_name(unbound.declared)),
                )

    def raw_scores(self, nodes: Mask) -> Levels | None:
        return None if self.version.has(Behaviour.VOLUME_BINDING_SCORE_SKIPPED) else {0: nodes}

    def bindings(self, node: int) -> list[Bindings]:
        """The alternative bindings if the pod goes to this node. Of equivalent volumes, only the first is listed.

        The claim of an ephemeral volume whose pod has no name goes by the volume's name.
        """
        alternatives: list[Bindings] = [()]
        for unbound in self._unbound_claims:
            alternatives = [
                (*earlier, choice) for earlier in alternatives for choice in self._choices(unbound, node, earlier)
            ]
        # A new disk for such a claim comes and goes with its pod, so it is not recorded.
        nameless = {unbound.claim.key for unbound in self._unbound_claims if not unbound.claim.use.claim}
        return [
            tuple(one for one in bindings if one.volume or one.claim not in nameless) for bindings in alternatives
        ] or [()]

    def _choices(self, unbound: _UnboundClaim, node: int, earlier: Bindings) -> list[storage.ClaimBinding]:
        taken = {binding.volume for binding in earlier}
        free = [(volume, nodes) for volume, nodes in unbound.volumes if nodes >> node & 1 and volume.name not in taken]
        if not free:
            topology = new_disk_topology(self.cluster, unbound.declared, unbound.storage_class, node)
            return (
                [storage.ClaimBinding(unbound.claim.key, None, topology)] if unbound.provisionable >> node & 1 else []
            )
        kinds: dict[object, str] = {}
        for volume, nodes in free:
            if storage_capacity(volume) == storage_capacity(free[0][0]):
                traits = (nodes, volume.spec.access_modes, volume.is_reusable, *volume.metadata.labels.items())
                kinds.setdefault(traits, volume.name)
        return [storage.ClaimBinding(unbound.claim.key, name) for name in kinds.values()]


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


def _out_of_reach(reachable: list[tuple[Claim, Mask]], node: int) -> Iterator[Evidence]:
    for claim, nodes in reachable:
        if not nodes >> node & 1:
            yield claim.use.path, VolumeOutOfReach(claim.key, claim.volume_name, nodes)
