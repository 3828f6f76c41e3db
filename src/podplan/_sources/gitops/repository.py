"""The repository that is being checked, and which Git addresses mean it."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from podplan._errors import InputError
from podplan._sources.manifests.loose import real, relative, repository_root
from podplan._sources.manifests.programs import has_failed

_ADDRESS = re.compile(r"(?:(?:https?|ssh|git)://(?:[^/@]*@)?|[^/@:]+@)([^/:]+)(?::\d+(?=/))?[:/]+(.+?)(?:\.git)?/*")


@dataclass(frozen=True, kw_only=True)
class Repository:
    root: Path
    """The real path of its top folder."""
    addresses: frozenset[str]
    """The hosts and paths by which it is known."""
    relative: bool
    """Whether to spell its paths from the working directory, as the user did."""

    @classmethod
    def around(cls, path: Path, given: Path, wanted: Sequence[str]) -> Self:
        """The repository that holds `path`, which was found under the PATH `given`.

        Without Git, its top is the first folder from `given` up to the working directory that has a `wanted` path.
        """
        relative = not path.is_absolute()
        if root := repository_root(path):
            return cls(root=root, addresses=_known(_remotes(root)), relative=relative)
        start, working = real(given if given.is_dir() else given.parent), real(Path())
        folders = [start, *(folder for folder in start.parents if folder.is_relative_to(working))]
        fitting = (one for one in folders if any(os.path.lexists(real(one / name.lstrip("/"))) for name in wanted))
        return cls(root=next(fitting, start), addresses=frozenset(), relative=relative)

    def also_at(self, address: str) -> Self:
        return replace(self, addresses=self.addresses | _known([address]))

    def is_at(self, address: str) -> bool:
        return not self.addresses.isdisjoint(_known([address]))

    def holds(self, address: str, path: str) -> bool:
        """Whether `path` in the repository at `address` is a path in this one.

        An address that is not known to be this repository's counts if the path exists here, and nothing speaks
        against it. A fork or a mirror keeps its name, so another name does.
        """
        if self.is_at(address):
            return True
        names = {known.rpartition("/")[2] for known in self.addresses}
        if names and any(other.rpartition("/")[2] not in names for other in _known([address])):
            return False
        found = real(self.root / path.lstrip("/"))
        return found != self.root and os.path.lexists(found)

    def path(self, path: str, start: Path | None = None) -> Path:
        """The file or folder at a path from `start`, or from the top. Raises InputError if it leaves the repository."""
        found = real((self.root if start is None or path.startswith("/") else start) / path.lstrip("/"))
        if not found.is_relative_to(self.root):
            raise InputError.of(f"the path {path} leads out of the repository")
        return relative(found) if self.relative else found


def normal(address: str) -> str:
    """The address without its scheme, credentials and port. It is empty if it names no host, as a folder does."""
    match = _ADDRESS.fullmatch(address.strip().lower())
    return f"{match[1]}/{match[2]}" if match else ""


def _known(addresses: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(None, map(normal, addresses)))


def copy_remotes(root: Path, copy: Path) -> None:
    """Lets a copy of a repository, which has an empty `.git` folder, be known by the same addresses."""
    lines = (f"url = {json.dumps(f'https://{address}')}\n" for address in sorted(_known(_remotes(root))))
    (copy / ".git" / "config").write_text("".join(('[remote "origin"]\n', *lines)))


def _remotes(root: Path) -> list[str]:
    where = ["--file=.git/config"] if (root / ".git").is_dir() else ["--local"]
    command = ["git", "config", *where, "--get-regexp", r"^remote\..*\.url$"]
    try:
        done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:
        return []
    lines = [] if has_failed(done) else done.stdout.decode(errors="replace").splitlines()
    return [line.partition(" ")[2] for line in lines]
