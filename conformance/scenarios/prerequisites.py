"""What manifests take for granted, and podplan assumes: namespaces, priority classes and storage classes."""

from conformance import builders
from conformance.plane.client import CLUSTER_SCOPED, Json, namespace_of
from conformance.scenarios.disks import STORAGE_CLASS
from conformance.scenarios.scenario import Scenario, template_spec

DEFAULT_CLASS = {"storageclass.kubernetes.io/is-default-class": "true"}


def namespaces(scenario: Scenario) -> list[str]:
    objects = scenario.cluster + scenario.workloads
    declared = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "Namespace"}
    return sorted(declared | {namespace_of(obj) for obj in objects if obj["kind"] not in CLUSTER_SCOPED})


def claims(scenario: Scenario) -> list[Json]:
    """Templates of claims included."""
    templates = [claim for each in scenario.workloads for claim in each["spec"].get("volumeClaimTemplates") or ()]
    return templates + [obj for obj in scenario.cluster if obj["kind"] == "PersistentVolumeClaim"]


def missing_classes(scenario: Scenario) -> list[Json]:
    def undeclared(kind: str, names: list[str | None]) -> list[str]:
        declared = {obj["metadata"]["name"] for obj in scenario.cluster if obj["kind"] == kind}
        return sorted({name for name in names if name and not name.startswith("system-")} - declared)

    priorities = [template_spec(each).get("priorityClassName") for each in scenario.workloads]
    storage = [claim["spec"].get("storageClassName") for claim in claims(scenario)]
    missing = [builders.priority_class(name, 0) for name in undeclared("PriorityClass", priorities)]
    missing += [STORAGE_CLASS | {"metadata": {"name": name}} for name in undeclared("StorageClass", storage)]
    if None in storage and not any(obj["kind"] == "StorageClass" for obj in scenario.cluster):
        missing.append(STORAGE_CLASS | {"metadata": {"name": "assumed-default", "annotations": DEFAULT_CLASS}})
    return missing
