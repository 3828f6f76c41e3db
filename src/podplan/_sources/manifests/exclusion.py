"""`--exclude`: globs with the rules of .gitignore."""

import os
from collections.abc import Callable
from pathlib import Path

from podplan._errors import InputError
from podplan._sources.options import InputOptions


def exclusion(options: InputOptions) -> Callable[[Path], bool]:
    """Whether a path is left out. A glob may start at the working directory, at a PATH or at the config's folder."""
    if not options.exclude:
        return lambda _: False
    from pathspec import GitIgnoreSpec

    try:
        globs = GitIgnoreSpec.from_lines(glob.replace("./", "/", glob.startswith("./")) for glob in options.exclude)
        outside = [glob for glob in options.exclude if glob.startswith(("/", "../"))]
        absolute = GitIgnoreSpec.from_lines(_absolute(glob).as_posix() for glob in outside)
    except ValueError as error:
        raise InputError.of(f"not a glob: {error}", file="--exclude") from None
    paths = (path for path in options.paths if isinstance(path, str | os.PathLike))
    starts = {_absolute(start) for start in (os.curdir, options.config_folder, *paths)}

    def is_excluded(path: Path) -> bool:
        whole, slash = _absolute(path), "/" if path.is_dir() else ""
        names = (whole.relative_to(start).as_posix() + slash for start in starts.intersection(whole.parents))
        return any(map(globs.match_file, names)) or absolute.match_file(whole.as_posix() + slash)

    return is_excluded


def _absolute(path: str | os.PathLike[str]) -> Path:
    """Links are kept, since a glob is about the names that the user sees."""
    return Path(os.path.normpath(Path(path).absolute()))
