"""Whether a volume that a template mounts and lacks may come from an injector."""

from podplan._kube.apiserver.admission.admit import namespaces_of
from podplan._kube.apiserver.admission.meshes import MESH_CONTAINERS
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.kinds import group_of
from podplan._sources.webhooks import SWITCHED_OFF, Request, interceptors

_MESH_VOLUMES = ("istio", "linkerd-", "workload-socket", "workload-certs", "credential-socket")
"""How the names of the volumes that come with a mesh's sidecar begin."""


def may_add_volume(inventory: Inventory, owner: Controller | Pod, pod: Pod, volume: str) -> bool:
    """Whether admission may add the volume in time. Only a StatefulSet's mounts wait for its pods to be checked."""
    namespace = namespaces_of(inventory.objects).get(pod.namespace, ObjectMeta())
    if owner.has_ordinals:
        has_mesh = any(one.name in MESH_CONTAINERS for one in (*pod.spec.containers, *pod.spec.init_containers))
        if volume.startswith(_MESH_VOLUMES) if has_mesh else _asks_for_injection(pod.metadata, namespace):
            return True
    requests = [
        Request(group_of(one.api_version), one.kind, one.metadata.labels, pod.namespace, namespace.labels)
        for one in ((owner, pod) if owner.has_ordinals else (owner,))
    ]
    mutating = (one for one in interceptors(inventory) if one.mutates and not one.mesh)
    return any(one.intercepts(request) for one in mutating for request in requests)


def _asks_for_injection(*holders: ObjectMeta) -> bool:
    """Whether a label or an annotation of a pod or its namespace switches some injector on."""
    marks = (mark for one in holders for mark in (one.labels | one.annotations).items())
    return any(key.endswith(("inject", "injection")) and value.lower() not in SWITCHED_OFF for key, value in marks)
