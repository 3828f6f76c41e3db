"""Removes the annotations that podplan does not read. They are the one free-form field of the typed objects."""

from functools import cache

from podplan._kube.apiserver.admission.meshes import MESH_KEYS
from podplan._kube.objects import labels
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._sources.live.visiting import Visitor, visitor_of

_WELL_KNOWN = MESH_KEYS.union(key for name, key in vars(labels).items() if name.isupper() and isinstance(key, str))
_OWN_PREFIX = "podplan.io/"


def is_read(key: str) -> bool:
    return key in _WELL_KNOWN or key.startswith(_OWN_PREFIX)


def prune_annotations(obj: Object) -> None:
    """Changes the object in place, templates included, so it must be freshly decoded."""
    _pruner_of_kind(type(obj))(obj)


@cache
def _pruner_of_kind(kind: type[Object]) -> Visitor:
    return visitor_of(kind, ObjectMeta, _prune_metadata)


def _prune_metadata(metadata: ObjectMeta) -> None:
    if annotations := metadata.annotations:
        for key in annotations.keys() - _WELL_KNOWN:
            if not is_read(key):
                del annotations[key]
