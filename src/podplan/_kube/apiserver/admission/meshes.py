"""Which pods Istio and Linkerd give a sidecar, and what it asks for, in an installation with the default settings."""

from contextlib import suppress
from typing import ClassVar

from podplan._kube.apiserver.validation.faults import Forbidden
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import Container, Pod, PodSpec
from podplan._kube.objects.quantity import ResourceList, milli
from podplan._kube.objects.storage import ResourceRequirements

PLACEHOLDER_IMAGE = "auto"
"""The image of a container that only customises Istio's sidecar, as in a gateway."""


class Mesh:
    title: ClassVar[str]
    proxy: ClassVar[str]
    init: ClassVar[str]
    """The init container that redirects the pod's traffic. It asks for what the proxy does."""
    containers: ClassVar[tuple[str, ...]]
    """The names of all the containers that it may inject."""
    volume: ClassVar[str]
    """An emptyDir on disk that comes with them."""
    injector: ClassVar[str]
    """How the name of its webhook's Deployment starts."""
    webhook: ClassVar[str]
    """How the names of its webhooks end."""
    switches: ClassVar[tuple[str, ...]]
    """The labels and annotations that turn injection on and off."""
    requests: ClassVar[dict[str, str]]
    """By resource, the annotation that sets the request."""
    limits: ClassVar[dict[str, str]]
    native: ClassVar[tuple[str, ...]]
    """The annotations that choose between an init container and an ordinary one."""
    native_since: ClassVar[int]

    def selects(self, namespace: ObjectMeta, pod: ObjectMeta, spec: PodSpec) -> bool | None:
        """Whether the pod gets the sidecar. It is None if that is left to the installation, where the default is no."""
        raise NotImplementedError

    def resources(self, namespace: ObjectMeta, pod: ObjectMeta) -> ResourceRequirements:
        raise NotImplementedError

    def is_pinned(self, namespace: ObjectMeta, pod: ObjectMeta) -> bool:
        """Whether the annotations leave none of the sidecar's cpu and memory to the installation."""
        raise NotImplementedError

    def settings(self, namespace: ObjectMeta, pod: ObjectMeta) -> dict[str, str]:
        return pod.annotations

    def needs_init(self, pod: ObjectMeta) -> bool:
        return True

    def proxy_in(self, spec: PodSpec) -> Container | None:
        return next((one for one in (*spec.containers, *spec.init_containers) if one.name == self.proxy), None)

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.switches, *self.requests.values(), *self.limits.values(), *self.native)


class _Istio(Mesh):
    title, proxy, init = "Istio", "istio-proxy", "istio-init"
    containers = (proxy, init, "istio-validation")
    volume = "istio-data"
    injector, webhook = "istiod", "sidecar-injector.istio.io"
    switches = ("istio-injection", "istio.io/rev", "sidecar.istio.io/inject")
    requests: ClassVar = {"cpu": "sidecar.istio.io/proxyCPU", "memory": "sidecar.istio.io/proxyMemory"}
    limits: ClassVar = {resource: f"{key}Limit" for resource, key in requests.items()}
    native, native_since = ("sidecar.istio.io/nativeSidecar",), 33
    _DEFAULT = ResourceRequirements(requests={"cpu": "100m", "memory": "128Mi"}, limits={"cpu": "2", "memory": "1Gi"})
    _SPARED = ("kube-system", "kube-public", "kube-node-lease", "local-path-storage")
    _INTERCEPTION, _TEMPLATES = "sidecar.istio.io/interceptionMode", "inject.istio.io/templates"

    def selects(self, namespace: ObjectMeta, pod: ObjectMeta, spec: PodSpec) -> bool | None:
        for_namespace, revision, for_pod = self.switches
        if pod.labels.get(for_pod, pod.annotations.get(for_pod)) == "false":
            return False
        if spec.host_network or namespace.name in self._SPARED:
            return False
        if for_namespace in namespace.labels:
            return namespace.labels[for_namespace] == "enabled"
        # The annotation can only opt out, since a webhook selects by labels.
        if namespace.labels.get(revision) or pod.labels.get(revision) or pod.labels.get(for_pod) == "true":
            return True
        return None

    def resources(self, namespace: ObjectMeta, pod: ObjectMeta) -> ResourceRequirements:
        """Any one annotation replaces all four defaults."""
        if not self.is_pinned(namespace, pod):
            return self._DEFAULT
        return ResourceRequirements(requests=self._read(self.requests, pod), limits=self._read(self.limits, pod))

    def is_pinned(self, namespace: ObjectMeta, pod: ObjectMeta) -> bool:
        return any(key in pod.annotations for key in (*self.requests.values(), *self.limits.values()))

    def needs_init(self, pod: ObjectMeta) -> bool:
        templates = pod.annotations.get(self._TEMPLATES, "sidecar")
        return "sidecar" in templates and pod.annotations.get(self._INTERCEPTION) != "NONE"

    @property
    def keys(self) -> tuple[str, ...]:
        return (*super().keys, self._INTERCEPTION, self._TEMPLATES)

    def _read(self, keys: dict[str, str], pod: ObjectMeta) -> ResourceList:
        found = {resource: pod.annotations[key] for resource, key in keys.items() if key in pod.annotations}
        for resource, text in found.items():
            if not _is_quantity(text):
                cause = f"Istio cannot inject its sidecar: {keys[resource]} is {text!r}, which is not a quantity"
                raise Forbidden(cause, "metadata", "annotations", keys[resource])
        return dict(found)


class _Linkerd(Mesh):
    title, proxy, init = "Linkerd", "linkerd-proxy", "linkerd-init"
    containers = (proxy, init, "linkerd-network-validator")
    volume = "linkerd-proxy-init-xtables-lock"
    injector, webhook = "linkerd-proxy-injector", "linkerd-proxy-injector.linkerd.io"
    switches = ("linkerd.io/inject",)
    requests: ClassVar = {
        one: f"config.linkerd.io/proxy-{one}-request" for one in ("cpu", "memory", "ephemeral-storage")
    }
    limits: ClassVar = {one: f"config.linkerd.io/proxy-{one}-limit" for one in requests}
    native = tuple(f"config{stage}.linkerd.io/proxy-enable-native-sidecar" for stage in ("", ".beta", ".alpha"))
    native_since = 29
    _SPARED = ("kube-system", "cert-manager")
    _OWN_PODS = ("linkerd.io/control-plane-component", "linkerd.io/cni-resource")

    def selects(self, namespace: ObjectMeta, pod: ObjectMeta, spec: PodSpec) -> bool:
        around, own = (one.annotations.get(self.switches[0], "") for one in (namespace, pod))
        return (
            (own or around) in ("enabled", "ingress")
            and around in ("", "enabled", "ingress", "disabled")
            and not (spec.host_network or namespace.name in self._SPARED or ISTIO.proxy_in(spec))
            and namespace.labels.get("config.linkerd.io/admission-webhooks") != "disabled"
            and pod.labels.keys().isdisjoint(self._OWN_PODS)
        )

    def settings(self, namespace: ObjectMeta, pod: ObjectMeta) -> dict[str, str]:
        return namespace.annotations | pod.annotations

    def resources(self, namespace: ObjectMeta, pod: ObjectMeta) -> ResourceRequirements:
        """It has no defaults, and ignores an annotation that is not a quantity."""
        settings = self.settings(namespace, pod)
        requests, limits = (
            {resource: settings[key] for resource, key in keys.items() if _is_quantity(settings.get(key, ""))}
            for keys in (self.requests, self.limits)
        )
        return ResourceRequirements(requests=dict(requests), limits=dict(limits))

    def is_pinned(self, namespace: ObjectMeta, pod: ObjectMeta) -> bool:
        own = self.resources(namespace, pod)
        return {"cpu", "memory"} <= own.requests.keys() & own.limits.keys()


def _is_quantity(text: str) -> bool:
    with suppress(ValueError):
        return milli(text) >= 0
    return False


ISTIO = _Istio()
MESHES = (ISTIO, _Linkerd())
MESH_KEYS = frozenset(key for mesh in MESHES for key in mesh.keys)
MESH_CONTAINERS = frozenset(name for mesh in MESHES for name in mesh.containers)


def meshes_with_unseen_volume(pod: Pod) -> list[Mesh]:
    """A running pod shows the volumes of its sidecar, and a new one does not."""
    return [] if pod.metadata.uid else [mesh for mesh in MESHES if mesh.proxy_in(pod.spec)]


def mesh_of_webhook(name: str) -> Mesh | None:
    return next((mesh for mesh in MESHES if name.endswith(mesh.webhook)), None)
