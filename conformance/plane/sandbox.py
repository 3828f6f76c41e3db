"""Runs `podplan sandbox`, behind the same surface as the real control plane."""

import base64
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import yaml

from conformance.plane.client import Client, wait_for
from conformance.plane.kubectl import run_kubectl


class Sandbox:
    """A context manager. The arguments are those of `podplan sandbox`, apart from `--kubeconfig`."""

    api: Client
    url: str
    token: str

    def __init__(self, *arguments: str | Path) -> None:
        self._arguments = arguments

    def __enter__(self) -> Self:
        self._temporary = tempfile.TemporaryDirectory(prefix="sandbox-")
        self.folder = Path(self._temporary.name)
        self.kubeconfig = self.folder / "kubeconfig"
        command = [sys.executable, "-m", "podplan", "sandbox", f"--kubeconfig={self.kubeconfig}", *self._arguments]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_for(self._is_ready, "the sandbox")
            self._connect()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if hasattr(self, "api"):
            self.api.closed.set()
        self.process.kill()
        self.process.wait()
        self._temporary.cleanup()

    def output(self) -> str:
        """All that it has printed so far."""
        return (self.folder / "log").read_text(errors="replace")

    @property
    def page_url(self) -> str:
        return str(re.findall(r"http://127\.0\.0\.1:\d+/\?token=[\w-]+", self.output())[0])

    def kubectl(self, *args: str, stdin: str | None = None, check: bool = True) -> subprocess.CompletedProcess[str]:
        return run_kubectl(self.kubeconfig, *args, stdin=stdin, check=check)

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the sandbox exited:\n{self.output()}")
        return self.kubeconfig.exists()

    def _connect(self) -> None:
        config = yaml.safe_load(self.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.url, self.token = cluster["server"], config["users"][0]["user"]["token"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.api = Client(urlsplit(self.url).port or 443, self.token, authority)
