"""What a chart finds in `.Capabilities.APIVersions`: each `group/version`, and each `group/version/Kind`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from podplan._errors import InputError
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.documents import ParsedFile
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.loose import at, list_at, text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text
from podplan._sources.manifests.units import Overlay, Release

_ALWAYS = range(100)
_BUILT_IN: tuple[tuple[str, range, str], ...] = (
    ("v1", _ALWAYS, "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume"),
    ("v1", _ALWAYS, "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service"),
    ("v1", _ALWAYS, "ServiceAccount"),
    ("admissionregistration.k8s.io/v1", _ALWAYS, "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", _ALWAYS[30:], "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"),
    ("admissionregistration.k8s.io/v1", _ALWAYS[36:], "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"),
    ("apiextensions.k8s.io/v1", _ALWAYS, "CustomResourceDefinition"),
    ("apiregistration.k8s.io/v1", _ALWAYS, "APIService"),
    ("apps/v1", _ALWAYS, "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    ("authentication.k8s.io/v1", _ALWAYS, "SelfSubjectReview TokenReview"),
    ("authorization.k8s.io/v1", _ALWAYS, "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview"),
    ("authorization.k8s.io/v1", _ALWAYS, "SubjectAccessReview"),
    ("autoscaling/v1", _ALWAYS, "HorizontalPodAutoscaler"),
    ("autoscaling/v2", _ALWAYS, "HorizontalPodAutoscaler"),
    ("batch/v1", _ALWAYS, "CronJob Job"),
    ("certificates.k8s.io/v1", _ALWAYS, "CertificateSigningRequest"),
    ("coordination.k8s.io/v1", _ALWAYS, "Lease"),
    ("discovery.k8s.io/v1", _ALWAYS, "EndpointSlice"),
    ("events.k8s.io/v1", _ALWAYS, "Event"),
    ("flowcontrol.apiserver.k8s.io/v1", _ALWAYS, "FlowSchema PriorityLevelConfiguration"),
    ("flowcontrol.apiserver.k8s.io/v1beta3", _ALWAYS[:32], "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io/v1", _ALWAYS, "Ingress IngressClass NetworkPolicy"),
    ("networking.k8s.io/v1", _ALWAYS[33:], "IPAddress ServiceCIDR"),
    ("node.k8s.io/v1", _ALWAYS, "RuntimeClass"),
    ("policy/v1", _ALWAYS, "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io/v1", _ALWAYS, "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("resource.k8s.io/v1", _ALWAYS[34:], "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"),
    ("scheduling.k8s.io/v1", _ALWAYS, "PriorityClass"),
    ("storage.k8s.io/v1", _ALWAYS, "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment"),
    ("storage.k8s.io/v1", _ALWAYS[34:], "VolumeAttributesClass"),
)
"""Each entry has a group version, the minor releases that serve it by default, and kinds."""


class ServedApis:
    """What the cluster serves once the input's CustomResourceDefinitions are applied."""

    def __init__(self, settings: ReadSettings) -> None:
        _refuse_malformed(settings.options.api_versions)
        own = built_in(settings.version) if settings.api_versions is None else settings.api_versions
        self._entries = {*own, *settings.options.api_versions}
        self._counted: set[Callable[[], Source] | Source] = set()
        self._cluster = settings.cluster

    def for_unit(self, unit: Release | Overlay, parsed: Sequence[Part]) -> tuple[str, ...]:
        """Definitions are slow to parse, so that is done only for a unit that has a chart."""
        if isinstance(unit, Overlay) and not _has_charts(unit):
            return unit.api_versions
        for holder in (self._cluster.skipped, *(some for part in parsed for some in (part.sources, part.unparsed))):
            for one in set(holder) - self._counted:
                self._counted.add(one)
                with suppress(InputError):
                    self._entries.update(_defined_by([one if isinstance(one, Source) else one()]))
        return tuple(sorted(self._entries.union(unit.api_versions, _defined_by(_own_definitions(unit)))))


def _own_definitions(unit: Release | Overlay) -> Iterator[Source]:
    """Helm installs a chart's crds folder before it renders the templates."""
    for file in unit.path.glob("crds/**/*.y*ml") if isinstance(unit, Release) and not unit.remote else ():
        with suppress(InputError):
            parsed = ParsedFile(Text.decode(read_file(file) if file.is_file() else b"", str(file)))
            yield from (*(one.source for one in parsed.documents), *(parse() for parse in parsed.skipped))


def _has_charts(overlay: Overlay) -> bool:
    from podplan._sources.manifests.overlay_parts import parts_of

    return bool(parts_of(overlay).charts)


def entries(group_version: str, kinds: Iterable[str]) -> list[str]:
    return [group_version, *(f"{group_version}/{kind}" for kind in kinds)]


def built_in(version: KubeVersion) -> Iterator[str]:
    for group_version, minors, kinds in _BUILT_IN:
        if version.minor in minors:
            yield from entries(group_version, kinds.split())


def _defined_by(sources: Iterable[Source]) -> Iterator[str]:
    """What the CustomResourceDefinitions among the sources make a cluster serve."""
    for raw in (source.raw for source in sources if at(source.raw, "kind") == "CustomResourceDefinition"):
        for version in list_at(raw, "spec", "versions"):
            group_version = f"{text_at(raw, 'spec', 'group')}/{text_at(version, 'name')}"
            found = entries(group_version, [text_at(raw, "spec", "names", "kind")])
            if at(version, "served") is not False and _is_entry(found[-1]):
                yield from found


def _refuse_malformed(api_versions: Iterable[str]) -> None:
    if wrong := [entry for entry in api_versions if not all(map(_is_entry, entry.split(",")))]:
        raise InputError.of(f"{wrong[0]!r} is not a GROUP/VERSION or a GROUP/VERSION/Kind", file="--api-versions")


def _is_entry(text: str) -> bool:
    parts = text.split("/")
    return len(parts) <= 3 and all(part.replace(".", "").replace("-", "").isalnum() for part in parts)
