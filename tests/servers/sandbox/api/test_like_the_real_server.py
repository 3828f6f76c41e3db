"""The same requests go to the sandbox's API and to kube-apiserver, neither with controllers."""

import difflib
import json
import re

import pytest

from conformance.plane.client import wait_for
from podplan._servers.sandbox.api.resources import BUILT_IN
from tests.servers.sandbox.api.conversations import CONVERSATIONS
from tests.servers.sandbox.api.samples import DEFINITIONS, WIDGETS, widget_definition
from tests.servers.sandbox.api.serving import Http

_LEFT_OUT = {
    r" \(e\.g\. .*'\)": "",
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "UID",
    r"\d{4}-\d\d-\d\dT[\d:]{8}Z": "TIME",
    r'"resourceVersion": "\d+"': '"resourceVersion": "N"',
    r'"\d+s"': '"AGE"',
    r"10\.96\.\d+\.\d+": "ADDRESS",
    r"\b3[0-2]\d{3}\b": "NODE PORT",
}


def comparable(request, answer):
    body = answer.body
    if request.own_words and answer.code >= 400:
        body = body.get("reason")
    elif body.get("kind") == "Table":
        headings = [(column["name"], column["priority"]) for column in body["columnDefinitions"]]
        body = [[f"{name} {priority}" for name, priority in headings], [row["cells"] for row in body["rows"]]]
    elif "items" in body:
        body["items"] = [
            item | {"apiVersion": None, "kind": None, "metadata": item["metadata"]["name"]} for item in body["items"]
        ]
    elif managers := body.get("metadata", {}).get("managedFields"):
        # Their order depends on the second in which each was written.
        managers.sort(key=lambda entry: (entry["manager"], entry.get("subresource", "")))
        body["metadata"]["managedFields"] = [entry | {"time": None} for entry in managers]
    warnings = [warning for warning in answer.warnings if "unknown field" in warning]
    text = json.dumps([answer.code, warnings, body], indent=1, sort_keys=True)
    for pattern, word in _LEFT_OUT.items():
        text = re.sub(pattern, word, text)
    return text.splitlines()


def prepared(http):
    http.ok("POST", DEFINITIONS, widget_definition())
    wait_for(
        lambda: http("GET", f"{DEFINITIONS}/widgets.example.com").body["status"].get("conditions"), "the definition"
    )
    wait_for(lambda: status_of(http, WIDGETS) == 200, "widgets")
    wait_for(lambda: status_of(http, "/apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical") == 200)
    return http


def status_of(http, path):
    with http.open("GET", path) as response:
        return response.status


def differences(conversation, real, sandbox):
    for number, request in enumerate(conversation()):
        expected, found = (comparable(request, http(*request[:4], Accept=request.accept)) for http in (real, sandbox))
        if expected != found:
            lines = difflib.unified_diff(expected, found, "kube-apiserver", "sandbox", n=2, lineterm="")
            yield f"{conversation.__name__} {number}: {request.method} {request.path}\n" + "\n".join(lines)


@pytest.fixture(scope="module")
def real(module_control_plane):
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False)
    assert plane.version().startswith("1.34."), "the sandbox's fields and messages are those of Kubernetes 1.34"
    return prepared(Http(plane.url, plane.token, (plane.folder / "apiserver.crt").read_text()))


def merging_by_field(schema):
    return {name: field.get("x-kubernetes-patch-merge-key") for name, field in schema.get("properties", {}).items()}


def test_types_have_the_fields_of_kube_apiserver(real, http):
    compared = set()
    for path in {resource.path for resource in BUILT_IN}:
        expected, found = (one.ok("GET", f"/openapi/v3/{path}")["components"]["schemas"] for one in (real, http))
        for name in found.keys() & expected.keys():
            assert merging_by_field(found[name]) == merging_by_field(expected[name]), name
            compared.add(name)
    assert len(compared) > 400


def test_answers_are_those_of_kube_apiserver(real, http):
    prepared(http)
    found = [text for conversation in CONVERSATIONS for text in differences(conversation, real, http)]
    assert not found, "\n\n".join(found)
