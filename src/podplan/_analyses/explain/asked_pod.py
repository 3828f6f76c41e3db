"""Finds the pod that `--pod` means: one that is waiting, or the next that a workload would make."""

import difflib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from podplan._analyses.explain.changes import with_node_affinity
from podplan._analyses.explain.current_cluster import CurrentCluster
from podplan._analyses.names import full_id
from podplan._engine.initial_state import new_workload
from podplan._engine.workloads.registry import controller_of
from podplan._errors import InputError
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.cluster.masks import mask_of, members
from podplan._kube.controllers import templates
from podplan._kube.controllers.daemon_set import should_run
from podplan._kube.objects.meta import Object, ObjectMeta, Requirement
from podplan._kube.objects.node import NodeSelector, NodeSelectorTerm
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller, ReplicaSet, ReplicaSetSpec
from podplan._kube.ownership import parent_id
from podplan._sources.loaded import Loaded
from podplan._wording import listed, natural_order

_LONGEST_NAME = 400
_MOST_LISTED = 30


class AskedPod(NamedTuple):
    pod: Pod
    """The pod before admission."""
    written_in: Pod | Controller
    made_with_it: tuple[Object, ...] = ()
    """The objects that the pod's controller would create before the pod."""
    note: str | None = None


def find_object(target: str, objects: Mapping[str, Object], loaded: Loaded) -> Pod | Controller | None:
    namespace = loaded.default_namespace or "default"
    ids = (target, f"Pod/{target}", f"Pod/{namespace}/{target}", full_id(target, objects.values()))
    return next((obj for obj in map(objects.get, ids) if isinstance(obj, Pod | Controller)), None)


def find_pod(target: str, objects: Mapping[str, Object], loaded: Loaded, admission: Admission) -> AskedPod:
    found = find_object(target, objects, loaded)
    if found is None:
        raise not_found(target, objects)
    if isinstance(found, Controller):
        return _of_workload(found, objects, loaded, admission)
    if found.spec.node_name:
        owner = loaded.ownership.owner_of(found)
        hint = f"; for where its next replica would go, give --pod {owner}" if owner in objects else ""
        raise InputError.of(f"{target} is already on {found.spec.node_name}{hint}", file="--pod")
    return AskedPod(found, found)


def is_waiting(obj: Object) -> bool:
    return isinstance(obj, Pod) and not (obj.spec.node_name or obj.is_finished or obj.is_terminating)


def only_waiting_pod(objects: Mapping[str, Object], namespace: str | None) -> Object:
    """The pod that is meant without `--pod`. `namespace` is what `-n` gave."""
    nearby = [obj for obj in objects.values() if namespace in (None, obj.namespace)]
    waiting = list(filter(is_waiting, nearby))
    if len(waiting) > 1:
        raise several_waiting([obj.id.removeprefix("Pod/") for obj in waiting])
    if not waiting:
        ids = [obj.id for obj in nearby if isinstance(obj, Controller) and not obj.metadata.controller]
        hint = f"; for a workload's next pod, give --pod {listed(ids, 6, 'or')}" if ids else ""
        if starting := [
            obj for obj in nearby if isinstance(obj, Pod) and obj.status.phase == "Pending" and obj.spec.node_name
        ]:
            names = listed([f"{pod.namespace}/{pod.name}" for pod in starting])
            hint += f"\nPending on a node, where `kubectl describe pod` says what holds up the start: {names}"
        raise InputError.of(f"no pod in {namespace or 'the input'} waits for a node{hint}")
    return waiting[0]


def several_waiting(names: Sequence[str]) -> InputError:
    rows = [f"  --pod {name}" for name in sorted(names, key=natural_order)[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        rows.append(f"  and {len(names) - _MOST_LISTED:,} more")
    return InputError.of("\n".join([f"{len(names):,} pods wait for a node; choose one:", *rows]))


def not_found(target: str, objects: Mapping[str, Object]) -> InputError:
    choices = [obj.id.removeprefix("Pod/") for obj in objects.values() if is_waiting(obj)]
    choices += (obj.id for obj in objects.values() if isinstance(obj, Controller) and not obj.metadata.controller)
    target = target[:_LONGEST_NAME]
    same_name = [choice for choice in choices if choice.rpartition("/")[2] == target.rpartition("/")[2]]
    near = same_name or difflib.get_close_matches(target, choices, cutoff=0.8)
    hint = f"did you mean {listed(near, joiner='or')}?" if near else f"there are {listed(choices, 6)}"
    cause = f"the input has no pod or workload {target!r}; {hint if choices else 'no pod in it waits for a node'}"
    return InputError.of(cause, file="--pod")


def _of_workload(workload: Controller, objects: Mapping[str, Object], loaded: Loaded, admission: Admission) -> AskedPod:
    family = loaded.ownership.children.get(workload.id, [])
    pods = [obj for obj in family if isinstance(obj, Pod)]
    waiting = next(filter(is_waiting, pods), None)
    if waiting and workload.metadata.uid:
        return AskedPod(waiting, waiting)
    revision = templates.revision_hash((loaded.cluster + loaded.manifests).source(workload).template_digest)
    if workload.metadata.uid:
        # With the hash that the cluster gave the template, `matchLabelKeys` counts the right pods.
        revision = controller_of(new_workload(workload)).adopt(pods, family, admission).revisions[-1].hash
    note = f"The pod is the next that {workload.id} would make. Unlike check, explain deploys no other pod first."
    placed = {pod.name for pod in pods if not is_waiting(pod)}
    ordinal = next((n for n in workload.ordinals(len(pods) + 1) if f"{workload.name}-{n}" not in placed), 0)
    claims = (claim for claim in templates.claims_from(workload, ordinal) if claim.id not in objects)
    earlier = {pod.metadata.labels.get(workload.hash_label, revision) for pod in pods} - {revision}
    pod = templates.pod_from(workload, revision, ordinal, earlier=sorted(earlier))
    made_with_it = (*_replica_set(workload, revision), *claims, *templates.ephemeral_claims(pod))
    return AskedPod(pod, workload, made_with_it, note)


def _replica_set(workload: Controller, revision: str) -> tuple[ReplicaSet, ...]:
    """The scheduler's default spread uses the selector of the pod's ReplicaSet."""
    if not workload.has_replica_sets:
        return ()
    metadata = ObjectMeta(name=f"{workload.name}-{revision}", namespace=workload.namespace)
    spec = ReplicaSetSpec(selector=templates.controller_selector(workload, revision))
    return (ReplicaSet(metadata=metadata, spec=spec),)


def next_daemon(current: CurrentCluster, owner: Controller, pod: Pod) -> tuple[Pod, str]:
    """A DaemonSet's pod for a node that lacks one, preferably a node that it does not fit, and a note on the choice."""
    present = current.named.cluster.node_index.present
    wanted = [node for node in members(present) if should_run(pod.spec, current.node(node))]
    if not wanted:
        return pod, f"{owner.id} makes no pod at all, as its selectors and tolerations suit no node."
    lacking = mask_of(node for node in wanted if owner.id not in map(parent_id, current.daemons(node)))
    if not lacking:
        raise InputError.of(f"{owner.id} already has a pod on every node that it is meant for", file="--pod")
    unfit = current.names(lacking & ~current.feasible(pod))
    name, *others = unfit or current.names(lacking)
    note = f"{owner.id} makes a pod for each node. This is the one for {name}"
    if others:
        note += f"; those for {listed(others, 3)} {'do not fit either' if unfit else 'fit too'}"
    return _pinned(pod, name), f"{note}."


def _pinned(pod: Pod, node_name: str) -> Pod:
    term = NodeSelectorTerm(match_fields=(Requirement(key="metadata.name", operator="In", values=(node_name,)),))
    return replace(pod, spec=with_node_affinity(pod.spec, required=NodeSelector(node_selector_terms=(term,))))
