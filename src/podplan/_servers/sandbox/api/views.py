"""What a request's path names, and the form in which it shows a stored object: another API version, or a Scale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import msgspec

from podplan._kube.apiserver.validation.faults import Fault
from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.selectors import format_selector
from podplan._servers.fields import dig, unless_empty, without
from podplan._servers.sandbox.api import errors, resources
from podplan._servers.sandbox.api.patches import merge_patch
from podplan._servers.sandbox.api.resources import NAMESPACES, Json, Resource
from podplan._servers.sandbox.api.schema import shape_of

_SCALE = Resource("autoscaling", "v1", "Scale", "scales", "scale", namespaced=True)
_SCALE_PATHS = {"specReplicas": "spec.replicas", "statusReplicas": "status.replicas", "labelSelector": ""}
_IDENTITY = ("name", "namespace", "uid", "resourceVersion")
_EVENT_RENAMES = {
    "involvedObject": "regarding",
    "message": "note",
    "reportingComponent": "reportingController",
    "source": "deprecatedSource",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
    "count": "deprecatedCount",
}


class ObjectView:
    """The object as it is stored; the versions of a custom resource differ only in name."""

    def __init__(self, resource: Resource, stored: Resource | None = None) -> None:
        self.stored = stored or resource
        self.api_version, self.kind, self.shape = resource.api_version, resource.kind, shape_of(resource)

    def show(self, obj: Json) -> Json:
        return obj if obj["apiVersion"] == self.api_version else {**obj, "apiVersion": self.api_version}

    def store(self, shown: Json, live: Json | None) -> Json:
        """The stored form of `shown`; what this view cannot express comes from `live`."""
        return shown


class _NewEvent(ObjectView):
    def show(self, obj: Json) -> Json:
        return {_EVENT_RENAMES.get(key, key): value for key, value in super().show(obj).items() if value != ""}

    def store(self, shown: Json, live: Json | None) -> Json:
        old_names = {new: old for old, new in _EVENT_RENAMES.items()}
        return {old_names.get(key, key): value for key, value in shown.items()} | {"apiVersion": "v1"}


def _cpu_utilization(metric: Json, side: str) -> int | None:
    is_cpu = dig(metric, "resource.name") == "cpu"
    return dig(metric, f"resource.{side}.averageUtilization") if is_cpu else None


class _OldAutoscaler(ObjectView):
    def show(self, obj: Json) -> Json:
        spec = without(obj["spec"], "metrics", "behavior")
        for metric in obj["spec"].get("metrics", ()):
            if percent := _cpu_utilization(metric, "target"):
                spec["targetCPUUtilizationPercentage"] = percent
        status = without({"currentReplicas": 0} | obj["status"], "currentMetrics", "conditions")
        return {**super().show(obj), "spec": spec, "status": status}

    def store(self, shown: Json, live: Json | None) -> Json:
        spec = dict(shown.get("spec", {}))
        metrics = [metric for metric in dig(live, "spec.metrics", ()) if not _cpu_utilization(metric, "target")]
        if percent := spec.pop("targetCPUUtilizationPercentage", None):
            target = {"type": "Utilization", "averageUtilization": percent}
            metrics.append({"type": "Resource", "resource": {"name": "cpu", "target": target}})
        spec |= unless_empty(metrics=metrics, behavior=dig(live, "spec.behavior"))
        return {**shown, "apiVersion": self.stored.api_version, "spec": spec}


class _Scale(ObjectView):
    def __init__(self, resource: Resource) -> None:
        super().__init__(_SCALE, resource)
        self._paths = {
            name: dig(resource.definition, f"subresources.scale.{name}Path", default).lstrip(".")
            for name, default in _SCALE_PATHS.items()
        }

    def show(self, obj: Json) -> Json:
        shared = (*_IDENTITY, "creationTimestamp")
        replicas = dig(obj, self._paths["specReplicas"])
        selector = dig(obj, self._paths["labelSelector"], "") if self.stored.definition else selector_text(obj)
        return {
            "kind": self.kind,
            "apiVersion": self.api_version,
            "metadata": {key: value for key, value in obj["metadata"].items() if key in shared},
            "spec": unless_empty(replicas=replicas),
            "status": {"replicas": dig(obj, self._paths["statusReplicas"], 0)} | unless_empty(selector=selector),
        }

    def store(self, shown: Json, live: Json | None) -> Json:
        replicas = dig(shown, "spec.replicas", 0)
        if replicas < 0:
            cause = Fault("spec.replicas", f"Invalid value: {replicas}: must be greater than or equal to 0")
            raise errors.invalid(_SCALE, shown["metadata"]["name"], [cause])
        metadata = {"resourceVersion": None}
        metadata |= {key: value for key, value in shown["metadata"].items() if key in _IDENTITY}
        for name in reversed(self._paths["specReplicas"].split(".")):
            replicas = {name: replicas}
        bare = {"apiVersion": self.stored.api_version, "kind": self.stored.kind}
        scaled: Json = merge_patch(live or bare, replicas | {"metadata": metadata})
        return scaled


def selector_text(obj: Json, path: str = "spec.selector") -> str:
    """A label selector, or the plain labels that Services and ReplicationControllers select by, as `a=b,c=d`."""
    selector = dig(obj, path, {})
    if all(isinstance(value, str) for value in selector.values()):
        selector = {"matchLabels": selector}
    return format_selector(msgspec.convert(selector, LabelSelector))


def view_of(resource: Resource, subresource: str = "") -> ObjectView:
    if subresource == "scale":
        return _Scale(resource)
    if resource is resources.NEW_EVENTS:
        return _NewEvent(resource, resources.EVENTS)
    if resource is resources.OLD_AUTOSCALERS:
        return _OldAutoscaler(resource, resources.AUTOSCALERS)
    return ObjectView(resource)


@dataclass(frozen=True)
class Target:
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    @cached_property
    def view(self) -> ObjectView:
        return view_of(self.resource, self.subresource)

    @property
    def stored(self) -> Resource:
        return self.view.stored


def target_of(served: Iterable[Resource], steps: Sequence[str]) -> Target:
    """`steps` are the parts of the path after the version of the group that has the `served` resources."""
    namespace = ""
    if steps[0] == NAMESPACES.plural and len(steps) > 2 and steps[2] not in NAMESPACES.subresources:
        namespace, steps = steps[1], steps[2:]
    plural, name, subresource, *rest = (*steps, "", "")
    resource = next((one for one in served if one.plural == plural), None)
    if resource is None or any(rest) or (subresource and subresource not in resource.subresources):
        raise errors.no_such_path()
    if (namespace and not resource.namespaced) or (name and resource.namespaced and not namespace):
        raise errors.no_such_path()
    return Target(resource, namespace, name, subresource)
