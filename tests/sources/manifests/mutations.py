"""Every way to damage one field of the specimens, and what podplan and a real API server make of the result."""

from pathlib import Path

import yaml

from conformance.plane.client import ApiError, collection_path
from podplan._errors import InputError
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.objects.pod import Pod
from podplan._sources.manifests.read import read_paths

SPECIMENS = Path(__file__).with_name("specimens.yaml")

_TEXTS = [
    "",
    "Not Valid!",
    "a/b/c",
    "a.b",
    "A",
    "x" * 64,
    "app",
    "tier",
    "rev",
    "1",
    "-1",
    "1500m",
    "101%",
    "0%",
    7,
    True,
]
_WORDS = {
    "operator": ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Equal"],
    "effect": ["NoSchedule", "NoExecute"],
    "type": ["Recreate", "OnDelete", "Pod", "Container", "PersistentVolumeClaim"],
    "whenUnsatisfiable": ["DoNotSchedule", "ScheduleAnyway"],
    "restartPolicy": ["Always", "Never"],
    "protocol": ["TCP", "tcp"],
    "name": ["main", "system-x", "1a"],
    "scopeName": ["BestEffort", "Terminating"],
    "maxUnavailable": [0, 1],
}
_NUMBERS = [-1, 0, 1, 3, 53, 101, 70000, 2**31, 1.5, "1", "3Mi", "0%", "101%"]
_KEYS = ["Not Valid!", "gpu", "storage", "requests.example.com/x", "example.com/x", "hugepages-1Gi", "kubernetes.io/x"]
_MAPS = {"labels", "matchLabels", "nodeSelector", "requests", "limits", "hard", "max", "podFixed", "allocatable"}
# The server has rules for these that do not bear on placement.
_LEFT_ALONE = {"apiVersion", "kind", "image", "schedule", "handler", "clusterIP", "local", "nodeID", "provisioner"}
_BESIDE_THE_POINT = (
    *(f"{kind}.metadata" for kind in ("Job", "LimitRange", "Service")),
    *(f"Service.spec {change}" for change in ("removed", "=")),
    "HorizontalPodAutoscaler.spec.scaleTargetRef.name =",
    "CSINode.spec.drivers[0].name = 'xxx",
    # 1.34 alone takes any word here.
    "Pod.spec.initContainers[0].restartPolicy =",
    # Both refuse these. The server names the template as a whole, or counts the claim templates among the volumes.
    *(f"ReplicationController.{field} " for field in ("spec", "spec.template")),
    "StatefulSet.spec.template.spec.volumes",
    "StatefulSet.spec.volumeClaimTemplates[0].metadata.name =",
)


def specimens():
    return list(yaml.safe_load_all(SPECIMENS.read_text()))


def mutations():
    """Pairs of a description and an object."""
    for specimen in specimens():
        for change, obj in _changed(specimen, specimen["kind"], None):
            if not change.startswith(_BESIDE_THE_POINT):
                yield change, obj


def _changed(value, where, key):
    if isinstance(value, dict):
        for name, item in value.items():
            if name in _LEFT_ALONE:
                continue
            rest = {other: kept for other, kept in value.items() if other != name}
            yield f"{where}.{name} removed", rest
            for new in _KEYS if key in _MAPS else ():
                yield f"{where}.{name} renamed {new}", rest | {new: item}
            for new in _replacements(item, name):
                yield f"{where}.{name} = {new!r}", value | {name: new}
            for change, new in _changed(item, f"{where}.{name}", name):
                yield change, value | {name: new}
    elif isinstance(value, list):
        yield f"{where} repeated", value + value[:1]
        for index, item in enumerate(value):
            replaced = [(f"{where}[{index}] = {new!r}", new) for new in _replacements(item, key)]
            for change, new in [*replaced, *_changed(item, f"{where}[{index}]", key)]:
                yield change, [*value[:index], new, *value[index + 1 :]]


def _replacements(value, key):
    if isinstance(value, dict | list):
        return [None, {}, [], "text"]
    if isinstance(value, bool):
        return [None, not value, "true"]
    return [None, *(_NUMBERS if isinstance(value, int) else _TEXTS), *_WORDS.get(key, ())]


def disagreement(api, obj, version):
    """None if both accept the object, or both refuse it and the server names each field that podplan names."""
    try:
        api.request("POST", collection_path(obj | {"metadata": {}}) + "?dryRun=All", obj)
        refusal = None
    except ApiError as error:
        refusal = error
    try:
        for pod in read_paths([obj], version=version).of(Pod):
            Admission([], version, assume_missing=False).admit(pod)
    except Refused as refused:
        return None if str(refusal) == refused.message else f"podplan: {refused.message}\nserver: {refusal}"
    except InputError as error:
        # The server names no field in a value that it cannot decode, and stops at an admission plugin's objection.
        if refusal and (refusal.code != 422 or all(_is_named(one, refusal) for one in error.problems)):
            return None
        return f"podplan: {error}\nserver: {refusal}"
    return f"podplan accepts it\nserver: {refusal}" if refusal else None


def _is_named(problem, refusal):
    return f"{problem.field}: " in str(refusal) or problem.cause.startswith("unknown field")
