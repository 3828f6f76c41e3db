"""Takes a pod through the API server's defaults and its default admission plugins."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from podplan._kube.apiserver.admission.classes import (
    SYSTEM_CLASSES,
    default_class,
    refuse_own_overhead,
    with_priority,
    with_runtime_class,
)
from podplan._kube.apiserver.admission.label_keys import label_keys_of, with_label_keys_folded
from podplan._kube.apiserver.admission.limit_range import claim_refusal, enforce_bounds, with_default_resources
from podplan._kube.apiserver.admission.pod_security import (
    Standard,
    enforce_standard,
    enforced_standard,
    with_annotated_profiles,
)
from podplan._kube.apiserver.admission.sidecars import Installed, Sidecars
from podplan._kube.apiserver.defaults import with_default_tolerations, with_pod_defaults
from podplan._kube.apiserver.validation.faults import Forbidden, Refused, joined
from podplan._kube.apiserver.validation.generated import validate_claim
from podplan._kube.apiserver.validation.objects import faults_from_admission
from podplan._kube.objects.meta import FieldPath, Object, ObjectMeta
from podplan._kube.objects.pod import Pod, PodSpec
from podplan._kube.objects.pod_details import PodDetails
from podplan._kube.objects.policy import LimitRange, Namespace, Overhead, PriorityClass, RuntimeClass
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.versions import Behaviour, KubeVersion
from podplan._wording import listed

__all__ = ["SYSTEM_NAMESPACES", "Admission", "Refused", "namespaces_of"]

SYSTEM_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system")


def namespaces_of(objects: Iterable[Object]) -> dict[str, ObjectMeta]:
    """The metadata of each namespace. A manifest leaves alone what it does not name of a stored one."""
    found: dict[str, ObjectMeta] = {}
    for obj in objects:
        if isinstance(obj, Namespace):
            new, old = obj.metadata, found.get(obj.name)
            if old and old.uid:
                new = replace(old, labels=old.labels | new.labels, annotations=old.annotations | new.annotations)
            found[obj.name] = new
    return found


class Admission:
    """Admits pods to a cluster that holds `objects`. It does not check quota, which depends on the other pods.

    With `assume_missing`, a namespace or class that `objects` lack is taken to exist, and noted in `assumptions`,
    unless its id is among the `deleted`. `meshes` says which service meshes inject their sidecars.
    """

    def __init__(
        self,
        objects: Iterable[Object],
        version: KubeVersion,
        assume_missing: bool,
        meshes: Installed = lambda _: False,
        deleted: Collection[str] = (),
    ) -> None:
        self._version, self._assume_missing, self._deleted = version, assume_missing, deleted
        objects = list(objects)
        self._namespaces = namespaces_of(objects)
        self.sidecars = Sidecars(self._namespaces, version, meshes)
        self._priorities = dict(SYSTEM_CLASSES)
        self._runtimes: dict[str, RuntimeClass] = {}
        self._ranges: dict[str, dict[str, LimitRange]] = defaultdict(dict)
        self._assumptions: dict[str, None] = {}
        self._assumed_namespaces: dict[str, None] = {}
        self._admitted: dict[bytes, PodSpec] = {}
        for obj in objects:
            if isinstance(obj, PriorityClass):
                self._priorities[obj.name] = obj
            elif isinstance(obj, RuntimeClass):
                self._runtimes[obj.name] = obj
            elif isinstance(obj, LimitRange):
                self._ranges[obj.namespace][obj.name] = obj

    @property
    def assumptions(self) -> tuple[str, ...]:
        """Sentences about the missing objects and the sidecars that were assumed for the pods admitted so far."""
        names = self._assumed_namespaces
        noun, verb = ("Namespace", "is") if len(names) == 1 else ("Namespaces", "are")
        missing = [f"{noun} {listed(names, 8)} {verb} not in the input, and {verb} assumed to exist."] if names else []
        return (*missing, *self._assumptions, *self.sidecars.assumptions)

    def admit(self, pod: Pod) -> Pod:
        """The pod as the server would store it. Raises Refused. A pod with a uid has been admitted already."""
        if pod.metadata.uid:
            return pod
        try:
            spec, labels = self.sidecars.inject(pod.namespace, pod.metadata, pod.spec), pod.metadata.labels
        except Forbidden as objection:
            raise _refusal(pod, objection) from None
        template = replace(spec, node_name="", volumes=())
        key = msgspec.json.encode((pod.namespace, template, [labels.get(key) for key in label_keys_of(spec)]))
        if key not in self._admitted:
            try:
                self._admitted[key] = self._admit(replace(pod, spec=spec))
            except Forbidden as objection:
                raise _refusal(pod, objection) from None
        return replace(pod, spec=replace(self._admitted[key], node_name=spec.node_name, volumes=spec.volumes))

    def standard(self, namespace: str) -> Standard | None:
        """The Pod Security standard that the namespace enforces."""
        return enforced_standard(self._namespaces.get(namespace, ObjectMeta()).labels, self._version)

    def admit_details(self, pod: Pod, details: PodDetails) -> None:
        """Raises Refused if the pod, which has these details, violates its namespace's Pod Security standard."""
        try:
            if standard := self.standard(pod.namespace):
                has_field = self._version.has(Behaviour.APP_ARMOR_FIELDS)
                enforce_standard(standard, with_annotated_profiles(details) if has_field else details)
        except Forbidden as objection:
            raise _refusal(pod, objection) from None

    def admit_claim(self, claim: PersistentVolumeClaim, written_at: FieldPath) -> None:
        """Raises Refused if the server would not create the claim, whose template the workload has at that path."""
        validate_claim(claim, self._version, written_at)
        if message := claim_refusal(claim, self._ranges[claim.namespace].values()):
            raise Refused(message, written_at, in_owner=True)

    def _admit(self, pod: Pod) -> PodSpec:
        self._require_namespace(pod.namespace)
        ranges = [one for _, one in sorted(self._ranges[pod.namespace].items())]
        spec = with_default_resources(with_pod_defaults(pod, self._version).spec, ranges)
        spec = with_default_tolerations(self._with_priority(spec))
        runtime = self._runtime_class(spec)
        pod = with_label_keys_folded(replace(pod, spec=with_runtime_class(spec, runtime)), self._version)
        if faults := faults_from_admission(pod, self._version):
            raise Refused(f'Pod "{pod.name}" is invalid: {joined(map(str, faults))}', faults[0].path, invalid=True)
        enforce_bounds(pod.spec, ranges)
        refuse_own_overhead(pod.spec, runtime)
        # The server applies defaults again whenever it reads a stored pod.
        return with_pod_defaults(pod, self._version).spec

    def _require_namespace(self, name: str) -> None:
        if name in self._namespaces or name in SYSTEM_NAMESPACES:
            return
        is_deleted = f"Namespace//{name}" in self._deleted
        if self._assume_missing and not is_deleted:
            self._assumed_namespaces[name] = None
        # A listing of nodes and pods has no Namespace at all, and says nothing of which exist.
        elif is_deleted or "kube-system" in self._namespaces:
            raise Refused(f'namespaces "{name}" not found', ("metadata", "namespace"))

    def _with_priority(self, spec: PodSpec) -> PodSpec:
        name = spec.priority_class_name
        if not name or name in self._priorities:
            return with_priority(spec, self._priorities.get(name) or default_class(self._priorities.values()))
        if not self._assume_missing or f"PriorityClass//{name}" in self._deleted:
            raise Forbidden(f"no PriorityClass with name {name} was found", "spec", "priorityClassName")
        value = spec.priority or 0
        self._assumptions[f"PriorityClass {name} is not in the input, and is assumed to give priority {value}."] = None
        return replace(spec, priority=value, preemption_policy=spec.preemption_policy or "PreemptLowerPriority")

    def _runtime_class(self, spec: PodSpec) -> RuntimeClass:
        name = spec.runtime_class_name
        if not name or name in self._runtimes:
            return self._runtimes.get(name or "", RuntimeClass())
        if not self._assume_missing or f"RuntimeClass//{name}" in self._deleted:
            raise Forbidden(f'pod rejected: RuntimeClass "{name}" not found', "spec", "runtimeClassName")
        self._assumptions[f"RuntimeClass {name} is not in the input, and is assumed to add no overhead or rule."] = None
        return RuntimeClass(overhead=Overhead(pod_fixed=spec.overhead))


def _refusal(pod: Pod, objection: Forbidden) -> Refused:
    return Refused(f'pods "{pod.name}" is forbidden: {objection.cause}', objection.path)
