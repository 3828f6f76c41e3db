"""Runs a kubeconfig's `exec` plugin.

lightkube's runner refuses `client.authentication.k8s.io/v1`, passes no `KUBERNETES_EXEC_INFO`, hides login prompts
and takes no client certificate.
"""

import base64
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from pathlib import Path
from typing import Any

import httpx2 as httpx
import msgspec
from lightkube import ConfigError
from lightkube.config.models import UserExec

from podplan._sources.live.kubeconfig import Access

_CLUSTER_INFO = ("server", "tls-server-name", "insecure-skip-tls-verify", "certificate-authority-data", "proxy-url")
_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"


class _Credential(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Reply(msgspec.Struct):
    status: _Credential


class CredentialPlugin(httpx.Auth):
    """Asks the plugin once, and again whenever the server refuses what it gave."""

    def __init__(self, plugin: UserExec, access: Access, tls: ssl.SSLContext) -> None:
        self._plugin = plugin
        self._access = access
        self._tls = tls
        self._lock = threading.Lock()
        self._credential = self._run()

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        used = self._credential
        response = yield self._signed(request)
        if response.status_code == httpx.codes.UNAUTHORIZED:
            with self._lock:
                if self._credential is used:
                    self._credential = self._run()
            yield self._signed(request)

    def _signed(self, request: httpx.Request) -> httpx.Request:
        if self._credential.token:
            request.headers["Authorization"] = f"Bearer {self._credential.token}"
        else:
            # A connection keeps the certificate that it was opened with, even after that has expired.
            request.headers["Connection"] = "close"
        return request

    def _run(self) -> _Credential:
        plugin, settings = self._plugin, self._access.user["exec"]
        interactive = settings.get("interactiveMode") != "Never" and sys.stdin is not None and sys.stdin.isatty()
        spec: dict[str, Any] = {"interactive": interactive}
        if settings.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        info = msgspec.json.encode({"apiVersion": plugin.apiVersion, "kind": "ExecCredential", "spec": spec})
        variables = {variable.name: variable.value for variable in plugin.env or ()}
        name = f"the credential plugin {plugin.command}"
        try:
            run = subprocess.run(
                # The command is looked for in podplan's PATH, even if the plugin is given another.
                [shutil.which(plugin.command) or plugin.command, *(plugin.args or ())],
                env={**os.environ, **variables, "KUBERNETES_EXEC_INFO": info.decode()},
                # Standard input may hold the manifests.
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                check=False,
            )
        except OSError as error:
            raise ConfigError(f"cannot run {name}: {error.strerror}\n{plugin.installHint or ''}".strip()) from None
        if run.returncode:
            raise ConfigError(f"{name} failed with exit status {run.returncode}")
        try:
            credential = msgspec.json.decode(run.stdout, type=_Reply).status
        except msgspec.DecodeError as error:
            raise ConfigError(f"{name} printed no ExecCredential: {error}") from None
        if credential.client_certificate_data:
            self._present_certificate(credential)
        elif not credential.token:
            raise ConfigError(f"{name} gave neither a token nor a certificate")
        return credential

    def _cluster_info(self) -> dict[str, Any]:
        cluster = self._access.cluster
        info = {name: cluster[name] for name in _CLUSTER_INFO if name in cluster}
        if authority := cluster.get("certificate-authority"):
            info["certificate-authority-data"] = base64.b64encode(Path(authority).read_bytes()).decode()
        for extension in cluster.get("extensions", ()):
            if isinstance(extension, dict) and extension.get("name") == _CLUSTER_EXTENSION:
                info["config"] = extension.get("extension")
        return info

    def _present_certificate(self, credential: _Credential) -> None:
        # `ssl` loads keys from files only. The folder is private, and gone at once.
        with tempfile.TemporaryDirectory() as folder:
            pair = Path(folder, "client.pem")
            pair.write_text(f"{credential.client_certificate_data}\n{credential.client_key_data}")
            self._tls.load_cert_chain(pair)
