"""Which objects a list, a watch or a bulk deletion is about: namespace, label selector and field selector."""

import re
from collections.abc import Mapping

from podplan._kube.objects.meta import Requirement
from podplan._kube.objects.selector_text import parse_selector
from podplan._kube.objects.selectors import satisfies
from podplan._servers.fields import dig
from podplan._servers.sandbox.api.errors import bad_request
from podplan._servers.sandbox.api.resources import Json, Resource

_FIELD_TERM = re.compile(r"(.*?)(!=|==|=)(.*)", re.DOTALL)

_REFERENCE = ("kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath")
_SELECTABLE = {
    "pods": "spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName spec.hostNetwork "
    "status.phase status.podIP status.nominatedNodeName",
    "nodes": "spec.unschedulable",
    "namespaces": "status.phase",
    "secrets": "type",
    "services": "spec.clusterIP spec.type",
    "replicationcontrollers": "status.replicas",
    "replicasets.apps": "status.replicas",
    "jobs.batch": "status.successful",
    "events": "reason reportingComponent source type " + " ".join(f"involvedObject.{name}" for name in _REFERENCE),
    "events.events.k8s.io": "reason reportingController type " + " ".join(f"regarding.{name}" for name in _REFERENCE),
}
_STORED_AS = {"source": "source.component", "status.successful": "status.succeeded"}
_WHEN_UNSET = {"spec.unschedulable": False, "spec.hostNetwork": False, "status.replicas": 0, "status.successful": 0}


class ListFilter:
    def __init__(self, resource: Resource, namespace: str, query: Mapping[str, str], name: str = "") -> None:
        self._labels = _label_requirements(query.get("labelSelector", ""))
        self._fields = _field_terms(resource, query.get("fieldSelector", ""))
        for path, wanted in (("metadata.namespace", namespace), ("metadata.name", name)):
            self._fields += [(path, True, wanted)] if wanted else []

    def matches(self, obj: Json) -> bool:
        for path, equal, wanted in self._fields:
            value = dig(obj, _STORED_AS.get(path, path), _WHEN_UNSET.get(path, ""))
            if ((value if isinstance(value, str) else str(value).lower()) == wanted) != equal:
                return False
        labels = obj["metadata"].get("labels", {})
        return all(satisfies(requirement, labels) for requirement in self._labels)


def _label_requirements(text: str) -> tuple[Requirement, ...]:
    try:
        return parse_selector(text)
    except ValueError as error:
        raise bad_request(f"unable to parse requirement: {error}") from None


def _field_terms(resource: Resource, text: str) -> list[tuple[str, bool, str]]:
    selectable = ["metadata.name", "metadata.namespace", *_SELECTABLE.get(resource.name, "").split()]
    selectable += [dig(field, "jsonPath", "")[1:] for field in dig(resource.definition, "selectableFields", ())]
    terms = []
    for term in filter(None, re.split(r"(?<!\\),", text)):
        found = _FIELD_TERM.fullmatch(term)
        if not found:
            raise bad_request(f"invalid selector: '{text}'; can't understand '{term}'")
        if found[1] not in selectable:
            raise bad_request(f"field label not supported: {found[1]}")
        terms.append((found[1], found[2] != "!=", re.sub(r"\\(.)", r"\1", found[3])))
    return terms
