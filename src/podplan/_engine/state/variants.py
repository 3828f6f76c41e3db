"""Makes a revision's pod variants, by putting its template through the controller and admission."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from podplan._engine.state.failed_creations import FailedCreations
from podplan._engine.state.reported import Reported
from podplan._engine.state.workload import PodVariant, Revision, Workload
from podplan._kube.apiserver.admission.admit import Refused
from podplan._kube.apiserver.validation.generated import validate_generated, validate_mounts
from podplan._kube.cluster.pod_class import PodClass, PodClasses
from podplan._kube.cluster.state import Cluster
from podplan._kube.cluster.storage import claim_key
from podplan._kube.controllers.attachment import attaches_to_one_node
from podplan._kube.controllers.replica_set import deletion_cost
from podplan._kube.controllers.templates import claims_from, controller_selector, ephemeral_claims, pod_from
from podplan._kube.objects.labels import (
    DESCHEDULER_EVICT,
    DESCHEDULER_PREFER_NO_EVICTION,
    DO_NOT_DISRUPT,
    POD_INDEX,
    STATEFULSET_POD_NAME,
)
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.requests import NON_ZERO_DEFAULTS, pod_requests
from podplan._kube.objects.storage import PersistentVolume, PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller, ReplicaSet
from podplan._kube.scheduling.volumes import suitable_volumes
from podplan._sources.manifests.inventory import Inventory

IDENTITY_LABELS = (STATEFULSET_POD_NAME, POD_INDEX)


class Variants:
    """Without `identity_matters`, the labels that name a StatefulSet's pod are left out, so its pods share a class."""

    def __init__(self, cluster: Cluster, classes: PodClasses, inventory: Inventory, *, identity_matters: bool) -> None:
        self.inventory = inventory
        self.reported = Reported()
        self.failures = FailedCreations(inventory)
        self.identity_matters = identity_matters
        self.disk_users: defaultdict[str, dict[Workload, None]] = defaultdict(dict)
        self.labelled: defaultdict[tuple[str, tuple[str, str]], dict[Workload, None]] = defaultdict(dict)
        """By namespace and label, the workloads that have a variant with that label."""
        self.declares_claims = bool(cluster.storage.claims)
        self.shared_claims: set[str] = set()
        self.later_claims: dict[str, PersistentVolumeClaim] = {}
        """The claims that a later step of the script applies."""
        self.refusals: dict[str, Refused] = {}
        """By the owner's id, what stops its pods for a cause that lies outside the pod."""
        self.may_add_volume: Callable[[Controller | Pod, Pod, str], bool] = lambda *_: False
        """Whether admission may give the owner's pod the volume of that name."""
        self._cluster = cluster
        self._classes = classes
        self._declared_claims = set(cluster.storage.claims)
        self._first_current: dict[Workload, int] = {}
        """The number of the revision that each workload's object first stood for. Earlier ones had other templates."""
        self._of_workloads: dict[tuple[Workload, int, int], list[PodVariant]] = {}
        self._largest: dict[tuple[Workload, int, bool], Counter[str]] = {}
        self._running: dict[tuple[Revision, int, PodClass, int, tuple[bool, bool, str | None]], PodVariant] = {}
        self._superseded: dict[PodVariant, PodVariant] = {}
        self._originals: dict[PodVariant, PodVariant] = {}

    def new(self, revision: Revision, ordinal: int = 0) -> PodVariant:
        """The variant that the revision's controller creates for that ordinal."""
        if ordinal not in revision.variants:
            revision.variants[ordinal] = self._make(revision, ordinal)
        return revision.variants[ordinal]

    def running(self, revision: Revision, ordinal: int, pod: Pod) -> PodVariant:
        """The variant of a pod that exists in the input, and so has been through admission already."""
        cls = self._class_of(revision, pod, own_claims=self._waits_with_bound_volume(pod))
        key = (revision, ordinal, cls, deletion_cost(pod.metadata), _eviction_wishes(pod))
        if key not in self._running:
            made = self.new(revision, ordinal)
            same = (made.cls, made.cost, _eviction_wishes(made.pod), made.refusal) == (*key[2:], None)
            variant = self._running[key] = made if same else self._variant(revision, ordinal, pod, cls)
            revision.running.append(variant)
        return self._running[key]

    def superseded(self, variant: PodVariant, *, is_so: bool) -> PodVariant:
        """The same pods, with or without a hash label that no later revision's rule against earlier ones selects."""
        if is_so and variant not in self._originals and variant not in self._superseded:
            labels = variant.pod.metadata.labels | {variant.revision.owner.hash_label: f"{variant.revision.hash}-x"}
            pod = replace(variant.pod, metadata=replace(variant.pod.metadata, labels=labels))
            cls = self._class_of(variant.revision, pod)
            cls = cls.with_claims({name: one.claim for name, one in variant.ephemeral}) if variant.ephemeral else cls
            self._superseded[variant] = twin = dataclasses.replace(variant, pod=pod, cls=cls)
            self._originals[twin] = variant
        return (self._superseded if is_so else self._originals).get(variant, variant)

    def examples(self, revision: Revision) -> list[PodVariant]:
        """One new variant of the revision, or one for each ordinal if selectors can tell the ordinals apart."""
        count = max(1, revision.workload.replicas) if self.identity_matters else 1
        return [self.new(revision, ordinal) for ordinal in revision.owner.ordinals(count)]

    def refuses_new_claims(self, revision: Revision) -> bool:
        """Whether admission refuses the revision's claim templates. That stops only the pods that lack their claims."""
        try:
            for claim in claims_from(revision.owner, 0):
                revision.admission.admit_claim(claim, ())
        except Refused:
            return True
        return False

    def of(self, workload: Workload) -> list[PodVariant]:
        """The workload's variants, running or yet to be created, with one for each pod class."""
        key = (workload, len(workload.revisions), workload.replicas)
        if key not in self._of_workloads:
            variants = (
                variant for revision in workload.revisions for variant in (*self.examples(revision), *revision.running)
            )
            self._of_workloads[key] = list({variant.cls: variant for variant in variants}.values())
        return self._of_workloads[key]

    def largest_requests(self, workload: Workload, *, padded: bool = False) -> Counter[str]:
        """For each resource, the most that any one pod of the workload requests.

        With `padded`, a container that requests nothing counts with the default that the scores give it.
        """
        key = (workload, len(workload.revisions), padded)
        if key not in self._largest:
            largest = self._largest[key] = Counter(pods=1)
            for cls in (variant.cls for variant in self.of(workload)):
                largest |= Counter(pod_requests(cls.spec, missing=NON_ZERO_DEFAULTS) if padded else cls.requests)
        return self._largest[key]

    def _make(self, revision: Revision, ordinal: int) -> PodVariant:
        owner = revision.owner
        if owner.has_ordinals:
            for claim in claims_from(owner, ordinal):
                if claim_key(claim) not in self._cluster.storage.claims:
                    self._cluster.put(claim)
            if revision.variants and not (self.identity_matters or owner.claim_templates):
                like = next(iter(revision.variants.values()))
                pod = replace(like.pod, metadata=replace(like.pod.metadata, name=owner.pod_name(ordinal)))
                return self._variant(revision, ordinal, pod, like.cls, like.refusal, like.node_name)
        earlier = [one.hash for one in revision.workload.revisions[: revision.number - 1]]
        pod = owner if isinstance(owner, Pod) else pod_from(owner, revision.hash, ordinal, revision.template, earlier)
        refusal = None
        try:
            pod = revision.admission.admit(pod)
            self._admit_the_rest(revision, ordinal, pod)
        except Refused as refused:
            refusal = refused
        # A running pod stands in for a missing owner's template, but its node does not.
        node_name = "" if isinstance(owner, Pod) or revision.workload.kind.per_node else pod.spec.node_name
        return self._variant(revision, ordinal, pod, self._class_of(revision, pod), refusal, node_name)

    def _admit_the_rest(self, revision: Revision, ordinal: int, pod: Pod) -> None:
        """Raises Refused for what the pod's spec does not show: its claims, its names and its security fields."""
        owner, admission, workload = revision.owner, revision.admission, revision.workload
        template_path = owner.template_path if isinstance(owner, Controller) else ()
        if isinstance(owner, Pod) and workload.latest and not (revision.written or workload.kind.replaces_pods):
            return
        for index, claim in enumerate(claims_from(owner, ordinal)):
            if claim_key(claim) not in self._declared_claims:
                admission.admit_claim(claim, ("spec", "volumeClaimTemplates", index))
        if isinstance(owner, Controller):
            validate_generated(owner, pod, self._cluster.version)
        if owner.id in self.refusals:
            raise self.refusals[owner.id]
        is_current = revision.number >= self._first_current.setdefault(workload, (workload.latest or revision).number)
        is_written = is_current and isinstance(owner, Controller) and not owner.metadata.uid
        if is_written and (source := self.inventory.source(owner)).is_complete:
            validate_mounts(pod, value_at(source.raw, template_path), partial(self.may_add_volume, owner, pod))
        if is_current and admission.standard(pod.namespace) and (details := self.inventory.details_of(owner)):
            admission.admit_details(pod, details)
        for claim in ephemeral_claims(pod):
            admission.admit_claim(claim, (*template_path, "spec", "volumes"))
        if isinstance(owner, Controller) and owner.metadata.uid:
            own_set = self.failures.stored.get(f"{ReplicaSet.kind}/{owner.namespace}/{owner.name}-{revision.hash}")
            maker = own_set if owner.has_replica_sets and own_set else owner if is_current else None
            message = maker and self.failures.message(maker)
            if message and not self.failures.may_be_cured(owner.namespace, message):
                said = f"The cluster reports that {workload.id} cannot create pods, for a cause that is not modelled."
                self.reported.assumptions[f"{said} podplan goes by the cluster."] = None
                raise Refused(message, template_path, in_owner=True)

    def _waits_with_bound_volume(self, pod: Pod) -> bool:
        """Whether the pod is Pending, and an ephemeral volume that it has got already limits where it can go."""
        if pod.spec.node_name:
            return False
        stored = (self._cluster.storage.claims.get(claim_key(claim)) for claim in ephemeral_claims(pod))
        return any(claim and claim.spec.volume_name for claim in stored)

    def _class_of(self, revision: Revision, pod: Pod, *, own_claims: bool = False) -> PodClass:
        owner = revision.owner
        if owner.has_ordinals and not self.identity_matters:
            labels = {key: value for key, value in pod.metadata.labels.items() if key not in IDENTITY_LABELS}
            pod = replace(pod, metadata=replace(pod.metadata, labels=labels))
        selector = None if isinstance(owner, Pod) else controller_selector(owner, revision.hash)
        return self._classes.of(pod, controller_selector=selector, own_claims=own_claims)

    def _variant(
        self,
        revision: Revision,
        ordinal: int,
        pod: Pod,
        cls: PodClass,
        refusal: Refused | None = None,
        node_name: str = "",
    ) -> PodVariant:
        owner = revision.owner
        own = {claim_key(claim) for claim in claims_from(owner, ordinal)}
        shared = tuple(use.claim for use in cls.claims if use.claim and use.claim not in own)
        self.shared_claims.update(shared)
        disks = tuple(filter(self._is_disk, shared))
        for claim in disks:
            self.disk_users[claim][revision.workload] = None
        for label in pod.metadata.labels.items():
            self.labelled[revision.workload.namespace, label][revision.workload] = None
        cost = deletion_cost(pod.metadata)
        return PodVariant(revision, revision.workload, ordinal, pod, cls, cost, shared, disks, refusal, node_name)

    def _is_disk(self, key: str) -> bool:
        storage = self._cluster.storage
        claim = storage.claims.get(key) or self.later_claims.get(key)
        if claim is None:
            return False
        if claim.spec.volume_name:
            return attaches_to_one_node(claim, storage.volumes.get(claim.spec.volume_name), storage.drivers)
        volumes: list[PersistentVolume | None] = [*suitable_volumes(storage, claim)]
        return any(attaches_to_one_node(claim, volume, storage.drivers) for volume in volumes or [None])


def _eviction_wishes(pod: Pod) -> tuple[bool, bool, str | None]:
    annotations = pod.metadata.annotations
    return (
        DESCHEDULER_EVICT in annotations,
        DESCHEDULER_PREFER_NO_EVICTION in annotations,
        annotations.get(DO_NOT_DISRUPT),
    )


def reads_identity(cls: PodClass) -> bool:
    """Whether a spread constraint or an affinity term tells one pod of a StatefulSet from another."""
    queries = [*(spread.query for spread in cls.spread), *(term.query for term in cls.terms)]
    selectors = [query.selector for query in queries if query.selector]
    keys = {key for one in selectors for key in (*one.match_labels, *(each.key for each in one.match_expressions))}
    return not keys.isdisjoint(IDENTITY_LABELS)
