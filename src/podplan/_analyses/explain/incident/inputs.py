"""Tells pasted text from manifests, among the PATHs."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from podplan._analyses.explain.incident.account import Account
from podplan._analyses.explain.incident.paste import read_paste
from podplan._errors import InputError
from podplan._sources.manifests.files import STDIN, read_file, read_stdin
from podplan._sources.manifests.text import GZIP_MAGIC, Text
from podplan._sources.options import InputOptions, Manifest, Piped

_HEAD_BYTES = 2**16
_FIRST_SIGN = re.compile(rb"""(?P<manifest>\b(?:apiVersion|kind)["']?\s*:)|\bName:\s+\S+\s+Namespace:""")
_FROM_KUBECTL = re.compile(r"LAST SEEN|^\s*Events:|^\s*(?:Normal|Warning)  |^No resources found|^NAME +READY", re.M)
_NOTHING = "it holds no FailedScheduling message and no description of a pod; paste `kubectl describe pod NAME`"


def sort_inputs(options: InputOptions, message: str | None) -> tuple[InputOptions | None, list[Account]]:
    """The options without the pasted PATHs, or None if nothing else is given; and what the pastes say."""
    texts: list[str] = []
    paths: list[Manifest] = []
    if message is not None:
        if not read_paste(message):
            raise InputError.of(_NOTHING, file="--message")
        texts.append(message)
    for path in options.paths:
        if isinstance(path, str | os.PathLike) and os.fspath(path) != options.cluster:
            path = _kept_if_piped(path)
            if text := _pasted(path):
                texts.append(text)
                continue
        paths.append(path)
    has_more = paths or options.cluster is not None or options.live or options.declared or not texts
    return replace(options, paths=tuple(paths)) if has_more else None, read_paste("\n\n".join(texts))


def _kept_if_piped(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    if isinstance(path, Piped):
        return path
    if os.fspath(path) == "-":
        return Piped("-", read_stdin())
    with suppress(OSError, ValueError):
        if Path(path).is_fifo() or Path(path).is_char_device():
            return Piped(os.fspath(path), read_file(Path(path)))
    return path


def _pasted(path: str | os.PathLike[str]) -> str | None:
    """The text, if it is a paste. Whatever else is wrong with the path is for the reader of manifests to report."""
    name = os.fspath(path)
    if not isinstance(path, Piped) and not os.path.lexists(name):
        return name if " " in name and read_paste(name) else None
    if not (head := _head(path)) or head.startswith(GZIP_MAGIC):
        return None
    if (sign := _FIRST_SIGN.search(head.replace(b"\0", b""))) and sign["manifest"]:
        return None
    file = STDIN if name == "-" else name
    text = Text.decode(path.data if isinstance(path, Piped) else read_file(Path(name)), file).content
    if read_paste(text):
        return text
    if _FROM_KUBECTL.search(text):
        raise InputError.of(_NOTHING, file=file)
    return None


def _head(path: str | os.PathLike[str]) -> bytes:
    if isinstance(path, Piped):
        return path.data[:_HEAD_BYTES]
    with suppress(OSError), Path(path).open("rb") as stream:
        return stream.read(_HEAD_BYTES)
    return b""
