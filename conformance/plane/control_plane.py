"""Starts and stops etcd, kube-apiserver, kube-scheduler and kube-controller-manager."""

import atexit
import base64
import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from conformance.plane.client import CONNECTION_ERRORS, ApiError, Client, wait_for
from conformance.plane.kubectl import run_kubectl
from conformance.plane.kubelets import Delay, Kubelets, no_delay
from conformance.plane.programs import find_program

STARTUP_SECONDS = 180
CLIENT_FLAGS = ("--leader-elect=false", "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=5000")
LESS_GARBAGE_COLLECTION = {"GOGC": "300"}


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class ControlPlane:
    """A context manager. Nodes are only objects: create them like any other."""

    api: Client
    kubelets: Kubelets

    def __init__(
        self,
        *,
        programs: Path | None = None,
        scheduler: bool = True,
        controllers: bool = True,
        kubelets: bool = True,
        start_delay: Delay = no_delay,
        stop_delay: Delay = no_delay,
        api_server_flags: Sequence[str] = (),
    ) -> None:
        self._programs = programs
        self._with_scheduler, self._with_controllers, self._with_kubelets = scheduler, controllers, kubelets
        self._delays = start_delay, stop_delay
        self._api_server_flags = api_server_flags
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._etcd_port, self._peer_port, self._port = free_ports(3)
        self.url = f"https://127.0.0.1:{self._port}"
        self.token = secrets.token_hex(16)

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="control-plane-"))
        self.kubeconfig = self.folder / "kubeconfig"
        atexit.register(self.close)
        try:
            self._write_credentials()
            self._start_etcd()
            self.start_api_server()
            self.write_kubeconfig(self.kubeconfig, self.token)
            if self._with_scheduler:
                self.start_scheduler()
            if self._with_controllers:
                self.start_controllers()
            if self._with_kubelets:
                self.kubelets = Kubelets(self.api, *self._delays)
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        if hasattr(self, "api"):
            self.api.closed.set()
        for name in reversed(list(self._processes)):
            self.stop(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def stop(self, program: str) -> None:
        """Kills one program, such as `kube-apiserver`, if it runs. Its `start_…` method brings it back."""
        if process := self._processes.pop(program, None):
            process.kill()
            process.wait()

    def log(self, program: str) -> Path:
        return self.folder / f"{program}.log"

    def version(self) -> str:
        """Such as `1.34.3`."""
        return str(self.api.get("/version")["gitVersion"]).removeprefix("v").split("-")[0].split("+")[0]

    def start_api_server(self) -> None:
        key = self.folder / "service-accounts.key"
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://issuer.invalid",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            # No kubelet will mount a token or report a new node ready.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            *self._api_server_flags,
        )
        wait_for(self._api_server_is_ready, "the API server", STARTUP_SECONDS)

    def restart_api_server(self) -> None:
        """Kills it and starts it again at the same address, with the same data and credentials."""
        self.stop("kube-apiserver")
        self.start_api_server()

    def start_scheduler(self, *flags: str) -> None:
        self._spawn("kube-scheduler", f"--kubeconfig={self.kubeconfig}", *CLIENT_FLAGS, *flags)

    def start_controllers(self, *flags: str) -> None:
        # Nothing sends heartbeats, so silence must not count against a node.
        patience = ("--node-monitor-grace-period=24h", "--node-startup-grace-period=24h")
        self._spawn("kube-controller-manager", f"--kubeconfig={self.kubeconfig}", *CLIENT_FLAGS, *patience, *flags)

    def check_running(self) -> None:
        """Raises, with the end of its log, if a program has exited by itself."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{self.log(name).read_text(errors='replace')[-2000:]}")

    def kubectl(self, *args: str, stdin: str | None = None, check: bool = True) -> subprocess.CompletedProcess[str]:
        return run_kubectl(self.kubeconfig, *args, stdin=stdin, check=check)

    def write_kubeconfig(self, path: Path, token: str) -> None:
        authority = base64.b64encode(self._certificate.read_bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": {"server": self.url, "certificate-authority-data": authority}}],
            "users": [{"name": "local", "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        }
        path.write_text(json.dumps(config))

    @property
    def _certificate(self) -> Path:
        return self.folder / "apiserver.crt"

    def _write_credentials(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        (self.folder / "service-accounts.key").write_bytes(key)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def _start_etcd(self) -> None:
        clients, peers = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
            "--unsafe-no-fsync",
        )

    def _spawn(self, program: str, *flags: str) -> None:
        self.stop(program)
        command = [find_program(program, self._programs), *flags]
        with self.log(program).open("wb") as log:
            self._processes[program] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=LESS_GARBAGE_COLLECTION | os.environ
            )

    def _api_server_is_ready(self) -> bool:
        self.check_running()
        # The server writes its key after its certificate.
        if not (self.folder / "apiserver.key").exists():
            return False
        if not hasattr(self, "api"):
            self.api = Client(self._port, self.token, self._certificate.read_text())
        try:
            self.api.text("GET", "/readyz")
            self.api.get("/api/v1/namespaces/default")
        except (ApiError, *CONNECTION_ERRORS):
            return False
        return True


def reusable_plane(programs: Path | None = None) -> ControlPlane:
    """Only etcd and an API server, fit to be emptied and filled again between cases."""
    flags = (
        # A new process's first lists then come from etcd, and cannot lag.
        "--watch-cache=false",
        # No controller would remove the finalizers that it adds.
        "--disable-admission-plugins=StorageObjectInUseProtection",
    )
    return ControlPlane(programs=programs, scheduler=False, controllers=False, kubelets=False, api_server_flags=flags)
