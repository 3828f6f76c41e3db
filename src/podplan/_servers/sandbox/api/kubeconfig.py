"""The sandbox's kubeconfig: private, written atomically, and never over anyone else's."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from podplan._atomic import write_atomically
from podplan._errors import InputError
from podplan._servers.sandbox.api.credentials import Credentials

_NAME = "podplan-sandbox"
# kubectl keeps extensions when it rewrites the file, as `config set-context` does; it would drop a comment.
_MARK = [{"name": "podplan", "extension": {"writtenBy": "podplan sandbox"}}]


def refuse_foreign(path: Path) -> None:
    """Raise unless `path` is absent, empty, or holds nothing but what a sandbox wrote."""
    try:
        if not path.exists() or (path.is_file() and _is_ours(path.read_bytes())):
            return
    except OSError as error:
        raise InputError.of(f"cannot read it: {error.strerror}", file=str(path)) from None
    raise InputError.of(
        "podplan sandbox did not write this, so will not overwrite it; give --kubeconfig a new file", file=str(path)
    )


def _is_ours(content: bytes) -> bool:
    if not content:
        return True
    try:
        config = yaml.safe_load(content)
        return (
            [entry["cluster"].get("extensions") for entry in config["clusters"]] == [_MARK]
            and [entry["name"] for entry in config["users"]] == [_NAME]
            and all(entry["context"]["cluster"] == _NAME for entry in config["contexts"])
        )
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


@contextmanager
def published(path: Path, url: str, credentials: Credentials, namespace: str | None) -> Iterator[None]:
    """Keep a kubeconfig at `path` for as long as the sandbox serves."""
    authority = base64.b64encode(credentials.authority_pem).decode()
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": _NAME, "cluster": {"server": url, "certificate-authority-data": authority, "extensions": _MARK}}
        ],
        "users": [{"name": _NAME, "user": {"token": credentials.token}}],
        "contexts": [
            {"name": _NAME, "context": {"cluster": _NAME, "user": _NAME, "namespace": namespace or "default"}}
        ],
        "current-context": _NAME,
    }
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError.of(f"cannot make its folder: {error.strerror}", file=str(path)) from None
    refuse_foreign(path)
    write_atomically(path, yaml.safe_dump(config).encode(), private=True)
    try:
        yield
    finally:
        # A later sandbox may have taken the file over, or the user added a cluster to it.
        with suppress(OSError):
            content = target.read_bytes()
            if credentials.token.encode() in content and _is_ours(content):
                target.unlink()
