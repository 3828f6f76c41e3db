"""Reads how many of a service's pods must run."""

import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase

from podplan._errors import InputError
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.operated import QUORUM, Quorum
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.inventory import Inventory

_VALID = re.compile("majority|[1-9][0-9]{0,8}")


def quorum_of(obj: Object, name: str, configured: Mapping[str, Quorum]) -> Quorum | None:
    """The config file overrides the annotation. An annotation that cannot be read counts as `majority`."""
    if name in configured:
        return configured[name]
    if matching := [quorum for pattern, quorum in configured.items() if fnmatchcase(name, pattern)]:
        return matching[0]
    for _, text in _annotations(obj):
        return int(text) if text.isdigit() and _VALID.fullmatch(text) else "majority"
    return None


def needed(quorum: Quorum, replicas: int) -> int:
    return replicas // 2 + 1 if quorum == "majority" else quorum


def refuse_bad_quorums(inventory: Inventory, among: Collection[str] | None = None) -> None:
    """Raises InputError for each faulty annotation, or only for those of the objects with these ids."""
    problems = [
        inventory.source(obj).problem(path, f"expected majority, or a number from 1 up, but got {text!r}")
        for obj in inventory.objects
        if among is None or obj.id in among
        for path, text in _annotations(obj)
        if not _VALID.fullmatch(text)
    ]
    if problems:
        raise InputError(problems)


def _annotations(obj: Object) -> Iterator[tuple[FieldPath, str]]:
    """Many charts let users annotate only the pod template, so that counts too."""
    if QUORUM in obj.metadata.annotations:
        yield ("metadata", "annotations", QUORUM), obj.metadata.annotations[QUORUM]
    if isinstance(obj, Controller) and QUORUM in obj.template.metadata.annotations:
        yield (*obj.template_path, "metadata", "annotations", QUORUM), obj.template.metadata.annotations[QUORUM]
