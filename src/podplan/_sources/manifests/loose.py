"""Reads other tools' YAML, in which any field may be missing or of the wrong type."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from podplan._errors import InputError
from podplan._sources.manifests.documents import ParsedFile, as_json_values
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.text import Text


def at(raw: Any, *path: str) -> Any:
    for key in path:
        raw = raw.get(key) if isinstance(raw, Mapping) else None
    return raw


def mapping_at(raw: Any, *path: str) -> dict[str, Any]:
    return dict(found) if isinstance(found := at(raw, *path), Mapping) else {}


def list_at(raw: Any, *path: str) -> list[Any]:
    return list(found) if isinstance(found := at(raw, *path), list | tuple) else []


def text_at(raw: Any, *path: str) -> str:
    """A scalar as text. Anything else gives the empty string."""
    found = at(raw, *path)
    if isinstance(found, bool):
        return str(found).lower()
    return str(found) if isinstance(found, str | int | float) else ""


def texts_at(raw: Any, *path: str) -> list[str]:
    return [text for item in list_at(raw, *path) if (text := text_at(item))]


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """The two maps merged at every depth, as Helm merges values."""
    result = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result


def sources_in(content: bytes | str | Path, name: str = "") -> list[Source]:
    """The documents of a text or of a file. Raises InputError if it is broken."""
    if isinstance(content, Path):
        if os.path.exists(content) and not content.is_file():  # noqa: PTH110
            raise InputError.of("not a regular file", file=str(content))
        text = Text.decode(read_file(content), str(content), on_disk=True)
    else:
        text = Text(name, content) if isinstance(content, str) else Text.decode(content, name)
    parsed = ParsedFile(text)
    if parsed.problems:
        raise InputError(parsed.problems)
    return [document.source for document in parsed.documents]


def mapping_in(content: bytes | str | Path, name: str = "") -> dict[str, Any]:
    """The first document, if it is a map."""
    return next((mapping_at(source.raw) for source in sources_in(content, name)), {})


def as_yaml(value: Any) -> bytes:
    """YAML in which every string is quoted, so that each version of the language reads it alike."""
    return yaml.dump(as_json_values(value), Dumper=_Quoting, encoding="utf-8", sort_keys=False, allow_unicode=True)


class _Quoting(yaml.SafeDumper):
    pass


_Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))


def real(path: Path) -> Path:
    """The path without links and `..`. It need not exist, and may be any text."""
    return Path(os.path.realpath(str(path).replace("\0", "")))


def relative(path: str | Path, start: str | Path = os.curdir) -> Path:
    """The path as seen from `start`. On Windows, one on another drive stays whole."""
    try:
        return Path(os.path.relpath(path, start))
    except ValueError:
        return Path(path)


def repository_root(path: Path) -> Path | None:
    """The top of the Git work tree that holds `path`."""
    start = real(path)
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)
