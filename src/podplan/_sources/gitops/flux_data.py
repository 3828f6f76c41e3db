"""Reads the ConfigMaps and Secrets that Flux takes values and variables from."""

import base64
from typing import Any

from podplan._sources.manifests.loose import mapping_at, text_at

_ENCRYPTED = "ENC[AES256_GCM,"


def data_of(raw: dict[str, Any]) -> dict[str, str | None]:
    """The text under each key, or None where SOPS has encrypted it."""
    data = {key: text_at(value) for key, value in mapping_at(raw, "data").items()}
    if raw.get("kind") == "Secret":
        data = {key: _decoded(value) for key, value in data.items()}
        data |= {key: text_at(value) for key, value in mapping_at(raw, "stringData").items()}
    return {key: None if _ENCRYPTED in value else value for key, value in data.items()}


def _decoded(value: str) -> str:
    try:
        return base64.b64decode("".join(value.split()), validate=True).decode(errors="replace")
    except ValueError:
        return value
