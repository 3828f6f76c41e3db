"""Workloads, their revisions, and the kinds of pod that those make. All are compared by identity."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from podplan._engine.state.injection import with_injected
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.storage import ClaimBinding
from podplan._kube.controllers.templates import revision_hash
from podplan._kube.objects.pod import Pod, PodSpec, PodTemplateSpec, WorkloadObject
from podplan._kube.objects.workloads import Controller


@dataclass(eq=False, repr=False)
class Workload:
    id: str
    kind: type[WorkloadObject]
    """The kind whose controller looks after the pods. A ReplicaSet stands in for an owner that is not in the input."""
    owner: Controller | Pod
    """As last applied. Where the owner is not in the input, one of its pods."""
    replicas: int = 1
    """As last applied."""
    evictable: bool = True
    """Whether a drain tries to evict its pods."""
    scalable: bool = True
    """Whether a disruption budget can read its number of replicas."""
    leaves_pods: bool = True
    """Whether its pods are kept once they have finished."""
    previous_hook: "Workload | None" = None
    """The hook that Helm waits for before it creates this one."""
    injected: PodSpec | None = None
    """What its running pods have beyond the template."""
    revisions: "list[Revision]" = field(default_factory=list)
    latest: "Revision | None" = None
    """As last applied. A revision that is only rehearsed does not count."""

    def __repr__(self) -> str:
        return self.id

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def namespace(self) -> str:
        return self.owner.namespace

    @property
    def pods_can_move(self) -> bool:
        """Whether a pod that is deleted gets a replacement, which may go to another node."""
        return self.kind.replaces_pods and not self.kind.per_node

    def revise(
        self, owner: Controller | Pod, admission: Admission, template: PodTemplateSpec | None = None, label: str = ""
    ) -> "Revision":
        """Adds a revision. `label` is the hash that a running one already has."""
        number = len(self.revisions) + 1
        if isinstance(owner, Controller):
            template = template or owner.template
            if self.injected:
                template = replace(template, spec=with_injected(template.spec, self.injected))
        self.revisions.append(
            Revision(self, number, label or revision_hash(f"{self.id}@{number}"), owner, template, admission)
        )
        return self.revisions[-1]


@dataclass(eq=False, repr=False)
class Revision:
    workload: Workload
    number: int
    hash: str
    owner: Controller | Pod
    template: PodTemplateSpec | None
    """None where `owner` is a pod, which is then the pattern for any others."""
    admission: Admission
    written: bool = False
    """It is `owner`'s own template, from a manifest, and so can be compared with another."""
    variants: "dict[int, PodVariant]" = field(default_factory=dict)
    """By ordinal, the pods that it makes."""
    running: "list[PodVariant]" = field(default_factory=list)
    """The kinds of the pods that it has in the input."""


@dataclass(eq=False, repr=False, slots=True)
class PodVariant:
    """Pods that neither the scheduler nor any controller tells apart."""

    revision: Revision
    workload: Workload
    ordinal: int
    pod: Pod
    cls: PodClass
    cost: int
    shared_claims: tuple[str, ...]
    """Those that other pods may use too."""
    shared_disks: tuple[str, ...]
    """Of these, the ones that attach to one node at a time."""
    refusal: Refused | None = None
    node_name: str = ""
    """Set where the template bypasses the scheduler."""
    ephemeral: tuple[tuple[str, ClaimBinding], ...] = field(default=(), kw_only=True)
    """By the volume's name, what its ephemeral claims have got, where that tells it from its siblings."""
    plain: "PodVariant | None" = field(default=None, kw_only=True)
    """With `ephemeral`, the variant that it was created as."""

    def __repr__(self) -> str:
        return f"{self.workload.name}@{self.revision.number}#{self.ordinal}"
