"""Copies a repository as it was at a commit. It runs no filter, and does not heed `export-ignore`."""

import os
import posixpath
import shutil
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePath
from typing import NamedTuple

from podplan._sources.base.git import GitError, Repository, base_error
from podplan._sources.base.needed import needed
from podplan._sources.gitops.repository import copy_remotes

_FILE, _LINK, _SUBMODULE = "100644", "120000", "160000"


class _Entry(NamedTuple):
    mode: str
    object: str
    name: str


def export(repository: Repository, commit: str, copy: Path) -> set[Path]:
    """Returns the unchanged files that it left out, by their paths in the copy.

    An unchanged file is taken from the work tree, so that it has the same line ends and is decrypted alike.
    """
    # Flux's and Argo CD's paths start at the folder that holds this.
    (copy / ".git").mkdir(parents=True)
    copy_remotes(repository.root, copy)
    root, entries = repository.root, list(_entries(repository, commit))
    changed = set(repository.entries("diff-index", "-z", "--name-only", "--ignore-submodules", commit, "--"))
    stored = [one for one in entries if one.mode == _LINK or (one.name in changed and one.mode != _SUBMODULE)]
    links = {}
    for entry, content in zip(stored, _contents(repository, stored), strict=True):
        if entry.mode == _LINK:
            links[entry.name] = _link_target(root, entry.name, os.fsdecode(content))
        else:
            _room_for(copy / entry.name).write_bytes(_with_line_ends_of(root / entry.name, content))
    targets = [posixpath.normpath((Path(name).parent / target).as_posix()) for name, target in links.items()]
    wanted = needed(lambda name: (copy if name in changed else root) / name, [one.name for one in entries], targets)
    left_out = set()
    for entry in entries:
        if entry.mode == _SUBMODULE:
            left_out |= _export_submodule(root / entry.name, entry, _room_for(copy / entry.name))
        elif entry.mode != _LINK and entry.name not in changed:
            if entry.name in wanted:
                copy_unchanged(root / entry.name, copy / entry.name)
            else:
                left_out.add(copy / entry.name)
    # Links come last, so that nothing is written through one.
    for link, target in [(_room_for(copy / name), target) for name, target in links.items()]:
        link.symlink_to(target)
    return left_out


def copy_unchanged(file: Path, target: Path) -> None:
    """A sparse checkout lacks some files, and so does its copy."""
    if file.is_file():
        shutil.copyfile(file, _room_for(target))


def _room_for(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _entries(repository: Repository, commit: str) -> Iterator[_Entry]:
    # Without links, as is usual on Windows, Git checks one out as a file that holds its target.
    has_links = repository.text("config", "--type=bool", "--default=true", "core.symlinks") == "true"
    for line in repository.entries("ls-tree", "-r", "-z", commit):
        about, name = line.split("\t", 1)
        mode, _, stored = about.split()
        # Git would not check out such a name either.
        path = PurePath(name.lower())
        if not path.anchor and {"..", ".git"}.isdisjoint(path.parts):
            yield _Entry(_FILE if mode == _LINK and not has_links else mode, stored, name)


def _contents(repository: Repository, entries: list[_Entry]) -> Iterator[bytes]:
    lacking = base_error("this partial clone lacks the base's files; `git diff REVISION >/dev/null` fetches them")
    try:
        stream = BytesIO(
            repository.run("cat-file", "--batch", stdin="".join(f"{e.object}\n" for e in entries).encode())
        )
    except GitError:
        raise lacking from None
    for _ in entries:
        size = stream.readline().split()[-1]
        if not size.isdigit():
            raise lacking
        yield stream.read(int(size) + 1)[:-1]


def _with_line_ends_of(current: Path, content: bytes) -> bytes:
    """Git also calls a file changed that was only touched. Its line ends must not alter a chart's checksums."""
    now = current.read_bytes() if current.is_file() else content
    return now if now.replace(b"\r\n", b"\n") == content else content


def _link_target(root: Path, name: str, target: str) -> str:
    """A link that stays in the repository stays in the copy, and one that leaves it leads where it did."""
    folder = (root / name).parent
    whole = Path(os.path.normpath(folder / target))
    return os.path.relpath(whole, folder) if whole.is_relative_to(root) else str(whole)


def _export_submodule(folder: Path, entry: _Entry, copy: Path) -> set[Path]:
    if not (folder / ".git").exists():
        copy.mkdir()
        return set()
    if not Repository(folder).find(entry.object):
        cause = f"the submodule {entry.name} lacks the base's commit {entry.object[:12]}; run `git fetch` in it"
        raise base_error(cause)
    return export(Repository(folder), entry.object, copy)
