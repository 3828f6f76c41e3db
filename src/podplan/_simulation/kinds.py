"""Makes the kinds of pod that a revision stands for: template, controller, admission, class."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from podplan._admission.admit import Refused
from podplan._cluster.pod_class import PodClass, PodClasses
from podplan._cluster.state import Cluster
from podplan._cluster.storage import claim_key
from podplan._controllers.attachment import attaches_to_one_node
from podplan._controllers.replica_set import deletion_cost
from podplan._controllers.stateful_set import ordinals
from podplan._controllers.templates import claims_from, controller_selector, pod_from
from podplan._objects.labels import POD_INDEX, STATEFULSET_POD_NAME
from podplan._objects.pod import Pod
from podplan._objects.requests import NON_ZERO_DEFAULTS, pod_requests
from podplan._objects.storage import PersistentVolume, PersistentVolumeClaim
from podplan._objects.workloads import StatefulSet
from podplan._scheduling.volumes import suitable_volumes
from podplan._simulation.workloads import PodKind, Revision, Style, Workload

IDENTITY_LABELS = (STATEFULSET_POD_NAME, POD_INDEX)


class Kinds:
    """Without `identity_matters`, the labels that name a StatefulSet's pod are left out, so its pods share a class."""

    def __init__(self, cluster: Cluster, classes: PodClasses, *, identity_matters: bool) -> None:
        self.identity_matters = identity_matters
        self.disk_users: defaultdict[str, dict[Workload, None]] = defaultdict(dict)
        self.declares_claims = bool(cluster.storage.claims)
        self.shared_claims: set[str] = set()
        self.later_claims: dict[str, PersistentVolumeClaim] = {}
        """Those that a step applies."""
        self._cluster = cluster
        self._classes = classes
        self._of_workloads: dict[tuple[Workload, int, int], list[PodKind]] = {}
        self._largest: dict[tuple[Workload, int, bool], Counter[str]] = {}
        self._running: dict[tuple[Revision, int, PodClass, int], PodKind] = {}

    def new(self, revision: Revision, ordinal: int = 0) -> PodKind:
        """What the revision's controller creates."""
        if ordinal not in revision.kinds:
            revision.kinds[ordinal] = self._make(revision, ordinal)
        return revision.kinds[ordinal]

    def running(self, revision: Revision, ordinal: int, pod: Pod) -> PodKind:
        """The kind of a pod of the input, which has been admitted."""
        cls = self._class_of(revision, pod)
        key = (revision, ordinal, cls, deletion_cost(pod.metadata))
        if key not in self._running:
            made = self.new(revision, ordinal)
            same = (made.cls, made.cost, made.refusal) == (cls, key[-1], None)
            kind = self._running[key] = made if same else self._kind(revision, ordinal, pod, cls)
            revision.running.append(kind)
        return self._running[key]

    def examples(self, revision: Revision) -> list[PodKind]:
        """Enough of what the revision creates to learn which selectors match any of it."""
        owner = revision.owner
        if not isinstance(owner, StatefulSet):
            return [self.new(revision)]
        count = max(1, revision.workload.replicas) if self.identity_matters else 1
        return [self.new(revision, ordinal) for ordinal in ordinals(owner.spec, count)]

    def of(self, workload: Workload) -> list[PodKind]:
        """A kind for each class of pod that the workload has or may create, as far as selectors can tell."""
        key = (workload, len(workload.revisions), workload.replicas)
        if key not in self._of_workloads:
            kinds = (kind for revision in workload.revisions for kind in (*self.examples(revision), *revision.running))
            self._of_workloads[key] = list({kind.cls: kind for kind in kinds}.values())
        return self._of_workloads[key]

    def largest_requests(self, workload: Workload, *, padded: bool = False) -> Counter[str]:
        """With `padded`, as the scores count them: a container that requests nothing asks for a little."""
        key = (workload, len(workload.revisions), padded)
        if key not in self._largest:
            largest = self._largest[key] = Counter(pods=1)
            for cls in (kind.cls for kind in self.of(workload)):
                largest |= Counter(pod_requests(cls.spec, missing=NON_ZERO_DEFAULTS) if padded else cls.requests)
        return self._largest[key]

    def _make(self, revision: Revision, ordinal: int) -> PodKind:
        owner = revision.owner
        if isinstance(owner, StatefulSet):
            for claim in claims_from(owner, ordinal):
                if claim_key(claim) not in self._cluster.storage.claims:
                    self._cluster.put(claim)
            if revision.kinds and not (self.identity_matters or owner.spec.volume_claim_templates):
                like = next(iter(revision.kinds.values()))
                pod = replace(like.pod, metadata=replace(like.pod.metadata, name=f"{owner.name}-{ordinal}"))
                return self._kind(revision, ordinal, pod, like.cls, like.refusal, like.node_name)
        pod = owner if isinstance(owner, Pod) else pod_from(owner, revision.hash, ordinal, revision.template)
        refusal = None
        try:
            pod = revision.admission.admit(pod)
        except Refused as refused:
            refusal = refused
        # A running pod stands in for a missing owner's template, but its node does not.
        node_name = "" if isinstance(owner, Pod) or revision.workload.style is Style.DAEMON else pod.spec.node_name
        return self._kind(revision, ordinal, pod, self._class_of(revision, pod), refusal, node_name)

    def _class_of(self, revision: Revision, pod: Pod) -> PodClass:
        owner = revision.owner
        if isinstance(owner, StatefulSet) and not self.identity_matters:
            labels = {key: value for key, value in pod.metadata.labels.items() if key not in IDENTITY_LABELS}
            pod = replace(pod, metadata=replace(pod.metadata, labels=labels))
        selector = None if isinstance(owner, Pod) else controller_selector(owner, revision.hash)
        return self._classes.of(pod, controller_selector=selector)

    def _kind(
        self,
        revision: Revision,
        ordinal: int,
        pod: Pod,
        cls: PodClass,
        refusal: Refused | None = None,
        node_name: str = "",
    ) -> PodKind:
        owner = revision.owner
        own = {claim_key(claim) for claim in claims_from(owner, ordinal)} if isinstance(owner, StatefulSet) else ()
        shared = tuple(use.claim for use in cls.claims if use.claim and use.claim not in own)
        self.shared_claims.update(shared)
        disks = tuple(filter(self._is_disk, shared))
        for claim in disks:
            self.disk_users[claim][revision.workload] = None
        cost = deletion_cost(pod.metadata)
        return PodKind(revision, revision.workload, ordinal, pod, cls, cost, shared, disks, refusal, node_name)

    def _is_disk(self, key: str) -> bool:
        storage = self._cluster.storage
        claim = storage.claims.get(key) or self.later_claims.get(key)
        if claim is None:
            return False
        if claim.spec.volume_name:
            return attaches_to_one_node(claim, storage.volumes.get(claim.spec.volume_name), storage.drivers)
        volumes: list[PersistentVolume | None] = [*suitable_volumes(storage, claim)]
        return any(attaches_to_one_node(claim, volume, storage.drivers) for volume in volumes or [None])
