"""Workloads, their revisions, and the pod variants that those make. All are compared by identity."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from podplan._engine.state.injection import still_injected, with_injected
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
    """The object as it was last applied. If the owner is not in the input, one of its pods stands in."""
    replicas: int = 1
    """The number of replicas that was last applied."""
    evictable: bool = True
    """Whether a drain tries to evict its pods."""
    scalable: bool = True
    """Whether a disruption budget can read its number of replicas."""
    leaves_pods: bool = True
    """Whether its pods are kept once they have finished."""
    previous_hook: "Workload | None" = None
    """The hook that Helm waits for before it creates this one."""
    injected: PodSpec | None = None
    """What admission has added to its running pods, beyond the template."""
    revisions: "list[Revision]" = field(default_factory=list)
    latest: "Revision | None" = None
    """The revision that was last applied. A restart that `check` only tries out does not count."""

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
            if self.injected and self.latest and (old := self.latest.template):
                self.injected = still_injected(self.injected, old, template, self.namespace, admission.sidecars)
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
    """Whether the template comes from a manifest, and so is complete enough to compare with another."""
    variants: "dict[int, PodVariant]" = field(default_factory=dict)
    """The variants that it creates, by ordinal."""
    running: "list[PodVariant]" = field(default_factory=list)
    """The variants of its pods that exist in the input."""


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
    """The claims that other pods may use too."""
    shared_disks: tuple[str, ...]
    """The shared claims whose volumes attach to one node at a time."""
    refusal: Refused | None = None
    node_name: str = ""
    """The template's `nodeName`, with which the pods bypass the scheduler."""
    ephemeral: tuple[tuple[str, ClaimBinding], ...] = field(default=(), kw_only=True)
    """The bindings of its ephemeral claims, by volume name, if they tell this pod from its siblings."""
    plain: "PodVariant | None" = field(default=None, kw_only=True)
    """If `ephemeral` is set, the variant that the pod was created as."""

    def __repr__(self) -> str:
        return f"{self.workload.name}@{self.revision.number}#{self.ordinal}"
