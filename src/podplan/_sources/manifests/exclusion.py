"""`--exclude`: globs with the rules of .gitignore."""

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from podplan._errors import InputError
from podplan._sources.options import InputOptions


def exclusion(options: InputOptions) -> Callable[[Path], bool]:
    """Whether a path is left out. A glob may start at the working directory, at a PATH or at the root."""
    if not options.exclude:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    try:
        globs = GitIgnoreSpec.from_lines(glob.replace("./", "/", glob.startswith("./")) for glob in options.exclude)
        outside = (glob for glob in options.exclude if _may_lead_outside(glob.removeprefix("!")))
        absolute = GitIgnoreSpec.from_lines(glob_from(Path(), one) if "../" in one[:4] else one for one in outside)
    except ValueError as error:
        raise InputError.of(f"not a glob: {error}", file="--exclude") from None
    paths = (path for path in options.paths if isinstance(path, str | os.PathLike))
    starts = {_absolute(start) for start in (os.curdir, *paths)}

    def is_excluded(path: Path) -> bool:
        whole, slash = _absolute(path), "/" if path.is_dir() else ""
        names = (whole.relative_to(start).as_posix() + slash for start in starts.intersection(whole.parents))
        return any(map(globs.match_file, names)) or absolute.match_file(whole.as_posix() + slash)

    return is_excluded


def glob_of(path: Path) -> str:
    """The glob that means just this path."""
    return re.sub(r"[][*?\\]", r"\\\g<0>", _absolute(path).as_posix())


def glob_from(folder: Path, glob: str) -> str:
    """The glob that means, from the root, what this one would in the folder's .gitignore."""
    negation, rest = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
    anywhere = "" if "/" in rest.rstrip("/") else "**/"
    whole = posixpath.normpath(f"{glob_of(folder)}/{anywhere}{rest}") + "/" * rest.endswith("/")
    return negation + whole if rest else ""


def _may_lead_outside(glob: str) -> bool:
    return glob.startswith("../") or bool(Path(glob).anchor)


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Links are kept, since a glob is about the names that the user sees."""
    return Path(os.path.normpath(Path(path).absolute()))
