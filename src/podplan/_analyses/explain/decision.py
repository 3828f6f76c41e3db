"""One scheduling decision on the input as it stands."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podplan._analyses.explain.asked_pod import find_pod, next_daemon
from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._analyses.explain.objections import Objections
from podplan._analyses.explain.remedies import RemedySearch
from podplan._analyses.explain.result import Explanation, NodeDecision
from podplan._errors import InputError
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.cluster.masks import members
from podplan._kube.cluster.pod_class import pinned_node
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.requests import devices_of
from podplan._kube.objects.workloads import Controller
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.scheduling.reasons import Reason
from podplan._results import NotChecked
from podplan._sources.loaded import DEVICE_CLASS, SCHEDULER_CONFIG, Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import natural_order

_UNMODELLED_STORAGE = ("CSIStorageCapacity/", "VolumeAttachment/")


class Decided(NamedTuple):
    explanation: Explanation
    written_in: Pod | Controller
    reasons: Mapping[str, Sequence[Reason]]
    """By the node's name."""


def decide(loaded: Loaded, target: str) -> Decided:
    inventory = loaded.cluster + loaded.manifests
    objects = {obj.id: obj for obj in inventory.objects}
    admission = Admission(list(objects.values()), loaded.version, assume_missing=False, meshes=loaded.runs_mesh)
    asked = find_pod(target, objects, loaded, admission)
    pod = _admitted(asked.pod, asked.written_in, admission, inventory)
    present = [
        _admitted(obj, obj, admission, inventory) if isinstance(obj, Pod) else obj
        for obj in (*asked.made_with_it, *objects.values())
        if not isinstance(obj, Pod) or (obj.id != pod.id and (obj.spec.node_name or obj.status.nominated_node_name))
    ]
    named = NamedCluster(present, loaded.version, loaded.scheduler_config, supplied_devices=loaded.supplied_devices)
    current = CurrentCluster(named, present)
    notes = [asked.note] if asked.note else []
    if isinstance(asked.written_in, Controller) and asked.written_in.per_node:
        pod, note = next_daemon(current, asked.written_in, pod)
        notes.append(note)
    kinds: tuple[str, ...] = _UNMODELLED_STORAGE if current.named.class_of(pod).claims else ()
    if any(name in loaded.supplied_devices for name in devices_of(pod.spec)):
        kinds += (f"{DEVICE_CLASS}/",)
    not_checked = [
        entry
        for entry in loaded.not_checked
        if entry.object in (asked.written_in.id, SCHEDULER_CONFIG) or entry.object.startswith(kinds)
    ]
    if not current.named.handles(pod):
        why = f"its scheduler is {pod.spec.scheduler_name}; this is what the default scheduler would do"
        not_checked.append(NotChecked(object=pod.id, why=why))
    reasons = current.named.reasons(pod)
    explanation = _explanation(current, pod, reasons, loaded)
    is_for_one_node = pod.spec.node_name or pinned_node(pod)
    if loaded.karpenter and not (explanation.feasible or explanation.nominated or is_for_one_node):
        from podplan._analyses.explain.karpenter import what_karpenter_does

        notes.append(what_karpenter_does(loaded.karpenter, current.named, pod, objects.values()))
    explanation = replace(
        explanation,
        assumptions=(*loaded.assumptions, *notes, *admission.sidecars.assumptions, *_notes(current, pod, explanation)),
        not_checked=tuple(not_checked),
    )
    name_of = current.named.cluster.name_of
    return Decided(explanation, asked.written_in, {name_of(node): found for node, found in reasons.items()})


def _admitted(pod: Pod, written_in: Object, admission: Admission, inventory: Inventory) -> Pod:
    try:
        return admission.admit(pod)
    except Refused as refusal:
        source = inventory.source(written_in)
        cause = f"the API server would refuse the pod: {refusal.message}"
        if refusal.message.endswith(" found"):
            cause += "\nexplain assumes no missing object, so add it to the input"
        prefix = written_in.template_path if isinstance(written_in, Controller) else ()
        raise InputError([source.problem((*prefix, *refusal.path), cause)]) from None


def _notes(current: CurrentCluster, pod: Pod, explanation: Explanation) -> Iterator[str]:
    if pod.status.nominated_node_name:
        yield f"The pod is nominated for {pod.status.nominated_node_name}, and tries no other node if it fits there."
    if explanation.totals and current.named.scheduler.samples_nodes(current.named.class_of(pod)):
        yield "Every feasible node is scored here. In a cluster this large, kube-scheduler may score only a sample."


def _explanation(
    current: CurrentCluster, pod: Pod, reasons: Mapping[int, Sequence[Reason]], loaded: Loaded
) -> Explanation:
    named, name_of = current.named, current.named.cluster.name_of
    decision = named.decide(pod)
    objections = Objections(current, reasons)
    order = sorted(members(named.cluster.node_index.present), key=lambda node: natural_order(name_of(node)))
    nodes = tuple(
        NodeDecision(name=name_of(node), zone=current.node(node).zone, objections=objections.of(node)) for node in order
    )
    preemption = decision.preemptions[0] if decision.preemptions else None
    victims = preemption.pods if preemption else ()
    return Explanation(
        pod=f"{pod.namespace}/{pod.name}",
        feasible=tuple(current.names(decision.feasible)),
        scores={
            plugin: {name_of(n): scores[n] for n in order if n in scores} for plugin, scores in decision.scores.items()
        },
        totals={name_of(node): decision.totals[node] for node in order if node in decision.totals},
        best=tuple(current.names(decision.best)),
        message=decision.message,
        nominated=name_of(preemption.node) if preemption else None,
        victims=tuple(sorted(f"{victim.namespace}/{victim.name}" for victim in victims)),
        nodes=nodes,
        other_scheduler=None if named.handles(pod) else pod.spec.scheduler_name,
        answer="fits" if decision.feasible else "pending",
        remedies=() if decision.feasible else tuple(RemedySearch(current, pod).run(reasons, loaded.pools)),
    )
