"""The API server alone, with no controllers, and a client that shows answers as they come."""

import asyncio
import http.client
import json
import ssl
import threading
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from podplan._kube.versions import KubeVersion
from podplan._servers.sandbox.api.kubeconfig import Credentials
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.server import serve_api
from podplan._servers.sandbox.populate import add_system_objects

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE = "application/merge-patch+json"
STRATEGIC = "application/strategic-merge-patch+json"
APPLY = "application/apply-patch+yaml"
PROTOBUF = "application/vnd.kubernetes.protobuf"
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"


class Answer(NamedTuple):
    code: int
    body: Any
    warnings: list[str]


class Http:
    def __init__(self, url, token, authority):
        self.port, self.token = int(url.rpartition(":")[2]), token
        self.tls = ssl.create_default_context(cadata=authority)
        self.connection = self._connect()

    def _connect(self):
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)

    def _send(self, connection, method, path, body=None, media_type=JSON, **headers):
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        usual = {"Authorization": f"Bearer {self.token}", "Content-Type": media_type, "User-Agent": "tester/1"}
        connection.request(method, path, data, usual | headers)
        return connection.getresponse()

    @contextmanager
    def open(self, *request, **headers):
        """The response, unread, on a connection of its own."""
        with closing(self._connect()) as connection:
            yield self._send(connection, *request, **headers)

    def __call__(self, *request, **headers):
        response = self._send(self.connection, *request, **headers)
        body = json.loads(response.read())
        if response.status in (400, 413):
            self.connection.close()
        return Answer(response.status, body, response.headers.get_all("Warning", []))

    def ok(self, *request, **headers):
        answer = self(*request, **headers)
        assert answer.code < 300, answer.body
        return answer.body


@contextmanager
def bare_server():
    credentials, api = Credentials(), Registry(KubeVersion.default())
    add_system_objects(api)
    loop, server = asyncio.new_event_loop(), serve_api(api, credentials)
    url = loop.run_until_complete(server.__aenter__())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    client = Http(url, credentials.token, credentials.authority_pem.decode())
    try:
        yield client
    finally:
        client.connection.close()
        asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
