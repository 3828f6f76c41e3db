"""The pods of one template are nearly the same, so one is validated for all of them, and they share memory."""

import msgspec
from msgspec.structs import replace

from podplan._kube.apiserver.validation.names import is_subdomain, label_key_fault, label_value_fault
from podplan._kube.objects.meta import ObjectMeta
from podplan._kube.objects.pod import Pod, PodSpec, PodStatus
from podplan._kube.objects.quantity import amounts
from podplan._kube.objects.storage import ResourceRequirements
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.decoding import validate


class PodPool:
    def __init__(self, version: KubeVersion) -> None:
        self._version = version
        self._encode = msgspec.json.Encoder().encode
        self._firsts: dict[bytes, tuple[PodSpec, PodStatus]] = {}
        self._valid_labels: set[tuple[str, str]] = set()

    def valid_and_shared(self, pod: Pod) -> Pod | None:
        """None, or ValueError, if anything is wrong with it."""
        spec, status, metadata = pod.spec, pod.status, pod.metadata
        held = status.container_statuses, status.init_container_statuses
        key = self._encode((bool(metadata.uid), metadata.namespace, replace(spec, node_name="", volumes=()), held))
        first = self._firsts.get(key)
        if first is None or any(volume.ephemeral for volume in spec.volumes):
            for container in held[0] + held[1]:
                resources = container.resources or ResourceRequirements()
                for quantities in (container.allocated_resources, resources.requests, resources.limits):
                    amounts(quantities)
            if validate(pod, self._version):
                return None
            self._firsts[key] = spec, status
            return pod
        if not metadata.uid and not (is_subdomain(spec.node_name) and self._is_well_spelled(metadata)):
            return None
        return Pod(
            metadata=metadata,
            spec=replace(first[0], node_name=spec.node_name, volumes=spec.volumes),
            status=replace(
                status,
                container_statuses=first[1].container_statuses,
                init_container_statuses=first[1].init_container_statuses,
            ),
        )

    def _is_well_spelled(self, metadata: ObjectMeta) -> bool:
        unseen = metadata.labels.items() - self._valid_labels
        if any(label_key_fault(key) or label_value_fault(value) for key, value in unseen):
            return False
        self._valid_labels |= unseen
        return is_subdomain(metadata.name)
