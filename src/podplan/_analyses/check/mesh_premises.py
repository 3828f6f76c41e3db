"""What is known, and what is only assumed, of the sidecar that a service mesh gives a workload's pods."""

from collections.abc import Iterator

from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._kube.apiserver.admission.meshes import MESHES, Mesh
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import LimitRange
from podplan._kube.objects.workloads import Controller


def settled_meshes(setup: Setup, pod: Pod) -> list[Mesh]:
    """The meshes of which podplan knows whether they give this admitted pod a sidecar."""
    sidecars = setup.admission.sidecars
    return [
        mesh
        for mesh in MESHES
        if mesh.proxy_in(pod.spec) or sidecars.decision(mesh, pod.namespace, pod.metadata, pod.spec) is not None
    ]


def sidecar_premises(setup: Setup, workload: Workload) -> Iterator[str]:
    """A mesh may be installed with other settings, which podplan does not read."""
    assert workload.latest
    pod, name, sidecars = workload.latest.template or workload.owner, workload.namespace, setup.admission.sidecars
    if isinstance(pod, Controller) or (isinstance(pod, Pod) and pod.metadata.uid):
        return
    for mesh in MESHES:
        if not sidecars.adds(mesh, name, pod.metadata, pod.spec):
            continue
        if not mesh.is_pinned(sidecars.namespace(name), pod.metadata) and _size_matters(setup, name):
            keys = " and ".join(one["cpu"] for one in (mesh.requests, mesh.limits))
            yield (
                f"The {mesh.title} sidecar of {workload.name} has the default resources. "
                f"Annotations such as {keys} state them."
            )
        if standard := setup.admission.standard(name):
            yield (
                f'The containers that {mesh.title} injects into {workload.name} meet PodSecurity "{standard}", '
                "which takes its CNI plugin."
            )


def _size_matters(setup: Setup, namespace: str) -> bool:
    return (
        not setup.loaded.assumed_cluster
        or bool(setup.first_policies.quotas(namespace))
        or any(isinstance(one, LimitRange) and one.namespace == namespace for one in setup.objects)
    )
