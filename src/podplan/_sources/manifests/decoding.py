"""Decodes and validates one object, as an API server does."""

from typing import Any

from podplan._errors import InputError, Problem
from podplan._kube.apiserver.admission.label_keys import with_label_keys_folded
from podplan._kube.apiserver.defaults import with_defaults, with_pod_defaults
from podplan._kube.apiserver.validation.faults import Fault
from podplan._kube.apiserver.validation.objects import faults_of
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object, field_name
from podplan._kube.objects.pod import Pod
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.conversion import convert


def decode(raw: dict[str, Any]) -> Object:
    """Decodes an object whose `kind` is in KINDS. Raises InputError for values of the wrong type."""
    conversion = convert(raw, KINDS[raw["kind"]])
    if conversion.wrong:
        raise InputError(Problem(None, None, field_name(path), cause) for path, cause in conversion.wrong)
    return with_defaults(conversion.obj)


def validate(obj: Object, version: KubeVersion, raw: dict[str, Any] | None = None) -> list[Fault]:
    """The faults for which the API server would refuse the object.

    `raw` shows which fields were written rather than defaulted. An object with a uid is already stored, so it is exempt
    from the rules that the server waives for existing objects.
    """
    if isinstance(obj, Pod) and not obj.metadata.uid:
        obj = with_label_keys_folded(with_pod_defaults(obj, version), version)
    return faults_of(obj, version, raw)
