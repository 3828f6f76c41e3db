"""The kinds that podplan does not model and still reads from a cluster, since they decide whether a pod runs."""

from typing import Any, NamedTuple

import msgspec

from podplan._kube.objects.meta import Part, Time
from podplan._kube.objects.policy import ScaleTarget
from podplan._sources.webhooks import ADMISSION_GROUP, AdmissionObject


class _Identity(Part, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""


class _Identified(Part, frozen=True, kw_only=True):
    metadata: _Identity = _Identity()


class _Event(_Identified, frozen=True, kw_only=True):
    involved_object: _Identity = _Identity()
    reason: str = ""
    message: str = ""
    last_timestamp: Time | None = None


class _UpdatePolicy(Part, frozen=True, kw_only=True):
    update_mode: str | None = None


class _ResizerSpec(Part, frozen=True, kw_only=True):
    target_ref: ScaleTarget | None = None
    update_policy: _UpdatePolicy | None = None


class _Resizer(_Identified, frozen=True, kw_only=True):
    spec: _ResizerSpec = _ResizerSpec()


class _DeviceClassSpec(Part, frozen=True, kw_only=True):
    extended_resource_name: str | None = None


class _DeviceClass(_Identified, frozen=True, kw_only=True):
    spec: _DeviceClassSpec = _DeviceClassSpec()


class Extra(NamedTuple):
    api_version: str
    kind: str
    resource: str
    kept: type[Part]
    """The fields that are read. No other field reaches a snapshot."""
    field_selector: str = ""

    @property
    def path(self) -> str:
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}/{self.resource}"

    def decode(self, raw: msgspec.Raw) -> dict[str, Any]:
        kept = msgspec.json.decode(msgspec.json.encode(msgspec.json.decode(raw, type=self.kept)))
        return {"apiVersion": self.api_version, "kind": self.kind, **kept}


def _admission(kind: str, resource: str) -> Extra:
    return Extra(f"{ADMISSION_GROUP}/v1", kind, resource, AdmissionObject)


EXTRAS = {
    extra.kind: extra
    for extra in (
        _admission("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
        _admission("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
        _admission("MutatingAdmissionPolicy", "mutatingadmissionpolicies"),
        _admission("MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings"),
        _admission("ValidatingAdmissionPolicy", "validatingadmissionpolicies"),
        _admission("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
        Extra("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "verticalpodautoscalers", _Resizer),
        Extra("resource.k8s.io/v1", "DeviceClass", "deviceclasses", _DeviceClass),
        Extra("v1", "ServiceAccount", "serviceaccounts", _Identified),
        Extra("v1", "Event", "events", _Event, "reason=FailedCreate"),
    )
}
