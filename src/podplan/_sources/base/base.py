"""What `--base` names, opened for reading."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from podplan._sources.base.export import copy_unchanged, export
from podplan._sources.base.git import GitError, Repository, base_error
from podplan._sources.base.ignored import copy_ignored
from podplan._sources.manifests.loose import real, relative
from podplan._sources.options import InputOptions, Manifest
from podplan._wording import listed


@dataclass(frozen=True, kw_only=True)
class Base:
    """Another path, which is read with the same flags, config and cluster."""

    name: str
    replaces: str | None = None
    """The change's PATH, if it has just one."""
    assumptions: tuple[str, ...] = ()
    stale_charts: tuple[str, ...] = ()
    """The charts whose dependencies Git ignores, and were of other versions at the base."""

    def entered(self) -> AbstractContextManager[object]:
        """Within this, relative paths lead to the base's files."""
        return nullcontext()

    def options(self, options: InputOptions) -> InputOptions:
        """The options, with the base's files in place of the change's. Call it within `entered`."""
        declared = (replace(one, paths=tuple(map(self._counterpart, one.paths))) for one in options.declared)
        return replace(options, paths=(self.name,), declared=tuple(declared))

    def as_head(self, name: str) -> str:
        """What the change calls a file or an environment of the base."""
        if self.replaces is None or not Path(name).is_relative_to(self.name):
            return name
        return str(self.replaces / Path(name).relative_to(self.name))

    def in_users_terms(self, text: str) -> str:
        return text

    def _counterpart(self, path: str) -> str:
        own, head = real(Path(path)), real(Path(self.replaces or self.name))
        if own.is_relative_to(head):
            return str(self.name / own.relative_to(head))
        return self.name if head.is_relative_to(own) else path


@dataclass(frozen=True, kw_only=True)
class Revision(Base):
    """A copy of the repository. It is read from the same folder within it, so that files have the same names."""

    root: Path
    copy: Path
    here: Path
    left_out: Collection[Path]
    """The unchanged files that are copied only if the user names them."""

    def entered(self) -> AbstractContextManager[object]:
        if not self.here.is_relative_to(self.root):
            return nullcontext()
        folder = self.copy / self.here.relative_to(self.root)
        if not real(folder).is_relative_to(self.copy) or folder.is_file():
            raise base_error("the working directory was no folder of the repository then; run podplan from above it")
        folder.mkdir(parents=True, exist_ok=True)
        return chdir(folder)

    def path_of(self, path: str) -> str:
        """Where the base has a file that the user named. Call it within `entered`."""
        found = self._in_the_copy(path)
        if (file := real(Path(found))) in self.left_out:
            copy_unchanged(self.root / file.relative_to(self.copy), file)
        return found

    def _in_the_copy(self, path: str) -> str:
        whole = Path(os.path.normpath(self.here / path))
        if self.here.is_relative_to(self.root) and not Path(path).is_absolute():
            from_the_root = os.path.normpath(self.here.relative_to(self.root) / path)
            if Path(from_the_root).parts[:1] != (os.pardir,):
                return path
        inside = next((one for one in (whole, real(whole)) if one.is_relative_to(self.root)), None)
        return str(self.copy / inside.relative_to(self.root) if inside else whole)

    def options(self, options: InputOptions) -> InputOptions:
        declared = (
            replace(
                one, paths=tuple(map(self.path_of, one.paths)), settings={**one.settings, **self._files(one.settings)}
            )
            for one in options.declared
        )
        return replace(
            options,
            paths=self._existing(os.fspath(one) for one in options.paths if isinstance(one, str | os.PathLike)),
            declared=tuple(declared),
            kubeconfig=options.kubeconfig and str(self.here / options.kubeconfig),
            **self._files(vars(options)),
        )

    def as_head(self, name: str) -> str:
        name = self.in_users_terms(name)
        is_relative = self.replaces and not Path(self.replaces).is_absolute() and Path(name).is_absolute()
        return str(relative(name, self.here)) if is_relative else name

    def in_users_terms(self, text: str) -> str:
        return text.replace(str(self.copy), str(self.root))

    def _files(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        files = {
            name: self._then_or_now(settings[name]) for name in ("cluster", "scheduler_config", "descheduler_policy")
        }
        return files | {"values": self._existing(settings["values"])}

    def _existing(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(filter(os.path.lexists, map(self.path_of, paths)))

    def _then_or_now(self, file: str | None) -> str | None:
        """A cluster that Git does not have, such as a fresh snapshot, is the same on both sides."""
        if file and os.path.lexists(self.path_of(file)):
            return self.path_of(file)
        return str(self.here / file) if file and os.path.lexists(self.here / file) else file


@contextmanager
def open_base(base: str | os.PathLike[str], paths: Sequence[Manifest]) -> Iterator[Base]:
    """Text may be a revision or a path. Raises InputError."""
    name = os.fspath(base)
    if not name:
        raise base_error("is empty; give a Git revision, such as origin/main, or a path")
    folder = _nearest_folder(paths)
    only = os.fspath(paths[0]) if len(paths) == 1 and isinstance(paths[0], str | os.PathLike) else None
    if os.path.lexists(name):
        if isinstance(base, str) and _names_a_commit(folder, name):
            raise base_error(f"{name} is both a path and a revision; write ./{name} or {name}^0")
        yield Base(name=name, replaces=only)
        return
    if not isinstance(base, str):
        raise base_error(f"there is no file or folder {name}")
    try:
        repository = Repository.holding(folder)
    except GitError as error:
        said = error.problems[0].cause
        raise base_error(f"{name!r} is no path, and there is no Git repository to look it up in ({said})") from None
    _require_files_of(repository, paths)
    commit = repository.commit(name)
    with tempfile.TemporaryDirectory(prefix="podplan-") as scratch:
        copy = Path(scratch).resolve() / (repository.root.name or "repository")
        try:
            left_out = export(repository, commit, copy)
            stale = copy_ignored(repository, copy)
        except OSError as error:
            raise base_error(f"its files could not be copied: {error.strerror}") from None
        notes = []
        if repository.has_moved_on(commit):
            notes.append(f"{name} has commits that HEAD lacks, and they count as undone; --base {name}... omits them.")
        title = commit[:7] if commit.startswith(name) else f"{name} ({commit[:7]})"
        yield Revision(
            name=title,
            replaces=only,
            assumptions=tuple(notes),
            stale_charts=tuple(str(relative(one)) for one in stale),
            root=repository.root,
            copy=copy,
            here=Path.cwd(),
            left_out=left_out,
        )


def _nearest_folder(paths: Sequence[Manifest]) -> Path:
    """The repository is that of the first PATH, which need not be that of the working directory."""
    first = Path(next((one for one in paths if isinstance(one, str | os.PathLike)), ".")).absolute()
    return next(one for one in (first, *first.parents) if os.path.isdir(one))  # noqa: PTH112


def _names_a_commit(folder: Path, name: str) -> bool:
    return Repository(folder).find(name) is not None


def _require_files_of(repository: Repository, paths: Sequence[Manifest]) -> None:
    """What Git cannot know would read as unchanged."""
    files = [os.fspath(one) for one in paths if isinstance(one, str | os.PathLike) and one != "-"]
    if len(files) < len(paths):
        raise base_error("Git has no earlier version of standard input or of an object; give the base as a path")
    if outside := [one for one in files if not any(_is_within(Path(one), repository.root))]:
        raise base_error(f"the repository {repository.root} does not hold {listed(outside)}; give the base as a path")


def _is_within(path: Path, root: Path) -> Iterator[bool]:
    return (Path(whole).is_relative_to(root) for whole in (os.path.abspath(path), os.path.realpath(path)))  # noqa: PTH100
