"""Entries for the `patches` of a kustomization, a Flux Kustomization or a post-renderer."""

from collections.abc import Iterator, Mapping
from typing import Any

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.merging import leaves, merge_patch, operations
from podplan._analyses.fix.renders import Identity
from podplan._analyses.fix.writing.style import as_text
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import FieldPath
from podplan._sources.manifests.loose import text_at


def patch_entries(old: Raw, new: Raw, kustomization: Mapping[str, Any]) -> Iterator[Raw]:
    """Entries that may turn `old` into `new`, the most readable first. Both are as the kustomization builds them."""
    kind, namespace, name = Identity.of(old)
    # A kustomization applies its patches before it renames objects or moves them.
    name = name.removeprefix(text_at(kustomization, "namePrefix")).removesuffix(text_at(kustomization, "nameSuffix"))
    target = {"kind": kind, "name": name}
    if namespace and not text_at(kustomization, "namespace"):
        target["namespace"] = namespace
    merge = merge_patch(old, new)
    # A strategic merge joins a known kind's lists by keys, and cannot write a null.
    if not any(isinstance(value, list) if kind in KINDS else value is None for _, value in leaves(merge)):
        header = {"apiVersion": old["apiVersion"], "kind": kind, "metadata": {"name": name}}
        yield {"target": target, "patch": as_text(header | merge)}
    steps = [
        {"op": operation, "path": _pointer(path), **({} if operation == "remove" else {"value": value})}
        for operation, path, value in operations(old, new)
    ]
    yield {"target": target, "patch": as_text(steps)}


def _pointer(path: FieldPath) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
