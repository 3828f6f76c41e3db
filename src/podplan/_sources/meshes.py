"""Finds the service meshes that a real cluster runs. A label that outlives its mesh injects nothing."""

from podplan._kube.apiserver.admission.meshes import MESHES, Mesh
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Deployment
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.webhooks import interceptors


def meshes_in(inventory: Inventory) -> list[Mesh]:
    hooks = [one.mesh for one in interceptors(inventory)]
    return [
        mesh
        for mesh in MESHES
        if mesh in hooks
        or any(one.name.startswith(mesh.injector) for one in inventory.of(Deployment))
        or any(mesh.proxy_in(one.spec) for one in inventory.of(Pod))
    ]
