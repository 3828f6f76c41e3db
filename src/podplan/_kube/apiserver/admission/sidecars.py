"""Adds a service mesh's sidecar to the pods that ask for one."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from msgspec.structs import replace

from podplan._kube.apiserver.admission.meshes import MESHES, PLACEHOLDER_IMAGE, Mesh
from podplan._kube.apiserver.defaults import with_each_container
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import Container, PodSpec
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.versions import KubeVersion
from podplan._wording import listed

Installed = Callable[[Mesh], bool]


class Sidecars:
    def __init__(self, namespaces: Mapping[str, ObjectMeta], version: KubeVersion, installed: Installed) -> None:
        self._namespaces, self._version, self._installed = namespaces, version, installed
        self._given: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        """By mesh and by what the sidecar asks for, the namespaces in which a pod has got it."""
        self._beside_jobs: dict[str, None] = {}
        """The meshes that have given a Job's pod a sidecar which does not stop by itself."""

    @property
    def assumptions(self) -> Iterator[str]:
        for (title, asked), namespaces in self._given.items():
            yield f"{title} is assumed to inject a sidecar into pods in {listed(namespaces)}, with {asked}."
        for title in self._beside_jobs:
            yield f"A Job is assumed to stop its {title} sidecar, which is not native. Otherwise it never finishes."

    def namespace(self, name: str) -> ObjectMeta:
        return self._namespaces.get(name) or ObjectMeta(name=name)

    def decision(self, mesh: Mesh, namespace: str, pod: ObjectMeta, spec: PodSpec) -> bool | None:
        """Whether the mesh gives the pod its sidecar, or None if podplan cannot tell."""
        selects = mesh.selects(self.namespace(namespace), pod, spec)
        return None if selects and not self._installed(mesh) else selects

    def adds(self, mesh: Mesh, namespace: str, pod: ObjectMeta, spec: PodSpec) -> bool:
        """A sidecar that is written out, or that was copied from the running pods, is left as it is."""
        if not self.decision(mesh, namespace, pod, spec):
            return False
        own = mesh.proxy_in(spec)
        return own is None or own.image == PLACEHOLDER_IMAGE

    def inject(self, namespace: str, pod: ObjectMeta, spec: PodSpec) -> PodSpec:
        """Raises Forbidden if an annotation makes the injector fail."""
        for mesh in MESHES:
            if self.adds(mesh, namespace, pod, spec):
                spec = self._with_sidecar(mesh, self.namespace(namespace), pod, spec)
        return spec

    def _with_sidecar(self, mesh: Mesh, namespace: ObjectMeta, pod: ObjectMeta, spec: PodSpec) -> PodSpec:
        asked = mesh.resources(namespace, pod)
        has_init = any(one.name == mesh.init for one in spec.init_containers)
        init = [Container(name=mesh.init, resources=asked)] if mesh.needs_init(pod) and not has_init else []
        proxy = Container(name=mesh.proxy, resources=asked)
        if own := mesh.proxy_in(spec):
            written = own.resources
            asked = replace(asked, requests=asked.requests | written.requests, limits=asked.limits | written.limits)
            proxy = replace(own, resources=asked)
            spec = with_each_container(spec, lambda one: proxy if one.name == mesh.proxy else one)
        elif self._is_native(mesh, namespace, pod):
            init.append(replace(proxy, restart_policy="Always"))
        else:
            spec = replace(spec, containers=(*spec.containers, proxy))
            if spec.restart_policy != "Always":
                self._beside_jobs[mesh.title] = None
        self._given[mesh.title, _described(asked)][namespace.name] = None
        return replace(spec, init_containers=(*init, *spec.init_containers))

    def _is_native(self, mesh: Mesh, namespace: ObjectMeta, pod: ObjectMeta) -> bool:
        settings = mesh.settings(namespace, pod)
        chosen = next((settings[key] for key in mesh.native if key in settings), None)
        return self._version.minor >= mesh.native_since if chosen is None else chosen != "false"


def _described(resources: ResourceRequirements) -> str:
    return " and ".join(
        f"{word} {','.join(f'{name}={amount}' for name, amount in amounts.items())}" if amounts else f"no {word}"
        for word, amounts in (("requests", resources.requests), ("limits", resources.limits))
    )
