"""Fixtures that all tests share."""

import os
import subprocess
import sysconfig
from contextlib import ExitStack
from pathlib import Path

import pytest

from conformance.plane.control_plane import ControlPlane
from conformance.plane.programs import PINNED_PROGRAMS
from tests.support.files import SHARED
from tests.support.programs import pinned_program

CLIENTS = ("kubectl", "helm", "kustomize")
SERVERS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")


@pytest.fixture(scope="session", autouse=True)
def only_pinned_programs(tmp_path_factory):
    """Puts the pinned programs first on PATH. If one is not installed, a script that fails hides any other copy."""
    refusals = tmp_path_factory.mktemp("refusals")
    for name in (*CLIENTS, *SERVERS):
        (refusals / name).write_text(f"#!/bin/sh\necho 'the pinned {name} is not installed' >&2\nexit 127\n")
        (refusals / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{PINNED_PROGRAMS}{os.pathsep}{refusals}", prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_real_cluster(tmp_path_factory):
    """Keeps every test away from the developer's own clusters and proxies."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("kube") / "no-kubeconfig"))
        patch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def kubectl():
    return pinned_program("kubectl")


@pytest.fixture(scope="session")
def helm():
    return pinned_program("helm")


@pytest.fixture(scope="session")
def kustomize():
    return pinned_program("kustomize")


@pytest.fixture(scope="session")
def server_programs():
    for name in SERVERS:
        pinned_program(name)


def control_plane_factory(server_programs, kubectl):
    """Starts a ControlPlane with the options given, and stops it when the fixture's scope ends."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(ControlPlane(**options))


control_plane = pytest.fixture(control_plane_factory, name="control_plane")
module_control_plane = pytest.fixture(control_plane_factory, name="module_control_plane", scope="module")


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "truth").is_dir():
        pytest.skip("needs the third-party manifests and recordings in ../shared, which are not part of the project")
    return SHARED


@pytest.fixture(scope="session")
def run_podplan():
    """Runs the command in a process of its own, and gives the CompletedProcess with text output."""

    def run(*args, stdin="", env=None, cwd=None):
        command = [Path(sysconfig.get_path("scripts")) / "podplan", *map(str, args)]
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        done = subprocess.run(command, input=data, capture_output=True, env=os.environ | (env or {}), cwd=cwd)
        return subprocess.CompletedProcess(args, done.returncode, done.stdout.decode(), done.stderr.decode())

    return run
