"""Finds the Kubernetes programs."""

import shutil
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
PINNED_PROGRAMS = TOOLS / "kubernetes" / "bin"


class MissingProgram(Exception):
    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(f"{name} is not in {folder}; scripts/install-programs installs the pinned programs")


def find_program(name: str, folder: Path | None = None) -> str:
    """Looks in `folder`, or else among the pinned programs. It never looks on PATH, so that versions never mix."""
    folder = folder or PINNED_PROGRAMS
    if found := shutil.which(name, path=folder):
        return found
    raise MissingProgram(name, folder)
