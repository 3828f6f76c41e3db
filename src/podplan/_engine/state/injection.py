"""What admission webhooks have added to running pods, and so will add to the next ones."""

from collections.abc import Sequence

from msgspec.structs import replace

from podplan._kube.apiserver.admission.meshes import MESHES, Mesh
from podplan._kube.apiserver.admission.sidecars import Sidecars
from podplan._kube.cluster.pod_class import pinned_node
from podplan._kube.objects.pod import Affinity, Pod, PodSpec, PodTemplateSpec, TopologySpreadConstraint

_BUILT_IN_TAINTS = "node.kubernetes.io/"


def injected(template: PodTemplateSpec, pods: Sequence[Pod]) -> PodSpec | None:
    """What the newest of the template's pods has beyond it: a service mesh's containers, a policy's rules."""
    if not pods or not pods[-1].metadata.uid:
        return None
    written, spec = template.spec, pods[-1].spec
    names = {container.name for container in (*written.containers, *written.init_containers)}
    has_affinity = written.affinity != Affinity() or pinned_node(pods[-1]) is not None
    extra = PodSpec(
        containers=tuple(one for one in spec.containers if one.name not in names),
        init_containers=tuple(one for one in spec.init_containers if one.name not in names),
        node_selector={key: value for key, value in spec.node_selector.items() if key not in written.node_selector},
        tolerations=tuple(
            one
            for one in spec.tolerations
            if one not in written.tolerations and not one.key.startswith(_BUILT_IN_TAINTS)
        ),
        topology_spread_constraints=tuple(
            _unfolded(one) for one in spec.topology_spread_constraints if not written.topology_spread_constraints
        ),
        affinity=Affinity() if has_affinity else spec.affinity,
    )
    return None if extra == PodSpec() else extra


def still_injected(
    extra: PodSpec, old: PodTemplateSpec, new: PodTemplateSpec, namespace: str, sidecars: Sidecars
) -> PodSpec | None:
    """Leaves out a mesh's containers once the template asks the mesh for something else. Admission then decides."""
    stale = {
        name
        for mesh in MESHES
        if _asked_of(mesh, old) != _asked_of(mesh, new)
        and sidecars.decision(mesh, namespace, new.metadata, new.spec) is not None
        for name in mesh.containers
    }
    extra = replace(
        extra,
        containers=tuple(one for one in extra.containers if one.name not in stale),
        init_containers=tuple(one for one in extra.init_containers if one.name not in stale),
    )
    return None if extra == PodSpec() else extra


def _asked_of(mesh: Mesh, template: PodTemplateSpec) -> object:
    metadata = template.metadata
    return template.spec.host_network, [(metadata.labels.get(key), metadata.annotations.get(key)) for key in mesh.keys]


def with_injected(spec: PodSpec, extra: PodSpec) -> PodSpec:
    names = {container.name for container in (*spec.containers, *spec.init_containers)}
    return replace(
        spec,
        containers=(*spec.containers, *(one for one in extra.containers if one.name not in names)),
        init_containers=(*(one for one in extra.init_containers if one.name not in names), *spec.init_containers),
        node_selector=extra.node_selector | spec.node_selector,
        tolerations=tuple(dict.fromkeys((*spec.tolerations, *extra.tolerations))),
        topology_spread_constraints=spec.topology_spread_constraints or extra.topology_spread_constraints,
        affinity=extra.affinity if spec.affinity == Affinity() else spec.affinity,
    )


def _unfolded(constraint: TopologySpreadConstraint) -> TopologySpreadConstraint:
    """The constraint without the pod's own label values, which the API server has put into its selector."""
    selector = constraint.label_selector
    if selector is None:
        return constraint
    kept = tuple(one for one in selector.match_expressions if one.key not in constraint.match_label_keys)
    return replace(constraint, label_selector=replace(selector, match_expressions=kept))
