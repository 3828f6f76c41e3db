"""Finds the Kubernetes programs."""

import shutil
from pathlib import Path

HOW_TO_INSTALL = (
    "micromamba create -p PREFIX -c conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd "
    "kubernetes-helm kustomize, then put PREFIX/bin on PATH"
)


class MissingProgram(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was not found; to get it: {HOW_TO_INSTALL}")


def find_program(name: str, folder: Path | None = None) -> str:
    """Looks in `folder` alone if one is given, so that versions never mix; else on PATH."""
    if found := shutil.which(name, path=folder):
        return found
    raise MissingProgram(name)
