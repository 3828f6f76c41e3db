"""Whatever is sent gets a Status, and the server carries on."""

import json
import socket
from http.client import HTTPResponse

import pytest

from tests.servers.sandbox.api.samples import APPS, CORE, DEFINITIONS, config_map, pod, widget_definition, workload
from tests.servers.sandbox.api.serving import APPLY, JSON, JSON_PATCH, MERGE, PROTOBUF, STRATEGIC

MAPS = f"{CORE}/configmaps"
APPLIED = f"{MAPS}/a?fieldManager=m"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
DOUBLINGS = [{"op": "copy", "from": "/metadata", "path": f"/metadata/{n}"} for n in range(40)]

BAD = {
    "oversized body": (413, "POST", MAPS, b" " * (3 * 2**20 + 1), JSON),
    "oversized object": (413, "POST", f"{CORE}/pods", pod("a", hostname="x" * 2**21), JSON),
    "cut-off JSON": (400, "POST", MAPS, b'{"metadata": ', JSON),
    "not UTF-8": (400, "POST", MAPS, b'{"metadata": {"name": "\xff"}}', JSON),
    "half a surrogate pair": (400, "POST", MAPS, b'{"metadata": {"name": "\\ud800"}}', JSON),
    "endless number": (400, "POST", MAPS, b'{"a": ' + b"9" * 9000 + b"}", JSON),
    "no body": (400, "POST", MAPS, b"", JSON),
    "a list": (400, "POST", MAPS, [], JSON),
    "deep JSON": (400, "POST", MAPS, b"[" * 100_000, JSON),
    "deep object": (400, "PATCH", f"{MAPS}/a", b'{"a":' * 400 + b"1" + b"}" * 400, STRATEGIC),
    "deep YAML": (400, "PATCH", APPLIED, b"- " * 100_000, APPLY),
    "alias bomb": (400, "PATCH", APPLIED, LAUGHS.encode(), APPLY),
    "alias cycle": (400, "PATCH", APPLIED, b"a: &a [*a]", APPLY),
    "copy bomb": (422, "PATCH", f"{MAPS}/a", DOUBLINGS, JSON_PATCH),
    "metadata removed": (400, "PATCH", f"{MAPS}/a", {"metadata": None}, MERGE),
    "cut-off protobuf": (400, "POST", MAPS, b"k8s\x00\x0a\x7f", PROTOBUF),
    "another kind": (400, "POST", MAPS, pod("a"), JSON),
    "bad revision": (400, "GET", f"{MAPS}?watch=1&resourceVersion=soon", None, JSON),
    "future revision": (504, "GET", f"{MAPS}?watch=1&resourceVersion=99999", None, JSON),
    "long address": (400, "GET", f"{MAPS}?labelSelector={'a' * 100_000}", None, JSON),
    "selector of spaces": (400, "GET", f"{MAPS}?labelSelector=a={'+' * 60_000}!", None, JSON),
    "no such path": (404, "GET", "/apis/apps/v9/deployments", None, JSON),
    "write to discovery": (405, "POST", "/apis", {}, JSON),
    "too many replicas": (422, "POST", f"{APPS}/deployments", workload("a", replicas=2**31 - 1), JSON),
    "definition with no name": (422, "POST", DEFINITIONS, widget_definition() | {"metadata": {}}, JSON),
    "definition with no spec": (422, "POST", DEFINITIONS, widget_definition() | {"spec": 1}, JSON),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_request_gets_a_status(http, name):
    http.ok("POST", MAPS, config_map("a"))
    code, *request = BAD[name]
    answer = http(*request)
    assert (answer.code, answer.body["kind"], answer.body["code"]) == (code, "Status", code)
    assert http.ok("GET", f"{MAPS}/a")["kind"] == "ConfigMap"


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer guess", "Bearer é"])
@pytest.mark.parametrize("path", ["/version", MAPS])
def test_nothing_is_served_without_the_token(http, authorization, path):
    assert http("GET", path, Authorization=authorization).body["reason"] == "Unauthorized"


def test_what_is_not_http_gets_a_status(http):
    plain = socket.create_connection(("127.0.0.1", http.port), timeout=60)
    with http.tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
        connection.sendall(b"\x00nonsense\r\n\r\n")
        response = HTTPResponse(connection)
        response.begin()
        assert json.loads(response.read())["reason"] == "BadRequest"


def test_plain_http_is_not_answered(http):
    with socket.create_connection(("127.0.0.1", http.port), timeout=60) as connection:
        connection.sendall(f"GET /version HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {http.token}\r\n\r\n".encode())
        assert b"HTTP" not in connection.recv(1000)
    assert http.ok("GET", "/version")["major"] == "1"


def test_a_field_name_cannot_break_out_of_its_warning(http):
    answer = http("POST", MAPS, config_map("a") | {'x"\r\nSet-Cookie: é': 1})
    assert len(answer.warnings) == 1
    assert answer.warnings[0].startswith('299 - "unknown field \\"x\\"Set-Cookie: ')


def test_a_definition_cannot_take_the_place_of_a_built_in_kind(http):
    definition = widget_definition() | {"metadata": {"name": "ingresses.networking.k8s.io"}}
    definition["spec"] |= {"group": "networking.k8s.io", "names": {"plural": "ingresses", "kind": "Ingress"}}
    assert "a built-in resource has these names" in http("POST", DEFINITIONS, definition).body["message"]
