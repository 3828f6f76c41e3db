"""Whether Flux or Argo CD deletes an object and creates it again, when the API server refuses to update it."""

from podplan._kube.hooks import ARGO_HOOK
from podplan._kube.objects.meta import Object
from podplan._sources.manifests.loose import at, text_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Release

_FLUX_FORCE = "kustomize.toolkit.fluxcd.io/force"
_ARGO_OPTIONS = "argocd.argoproj.io/sync-options"


def is_replaced(obj: Object, source: Source) -> bool:
    """Helm's `force` and Argo CD's `Replace=true` alone send a whole object, which the server refuses all the same."""
    marks, unit = obj.metadata.labels | obj.metadata.annotations, source.unit
    if ARGO_HOOK in marks or "Force=true" in map(str.strip, marks.get(_ARGO_OPTIONS, "").split(",")):
        return True
    declarer = unit and (unit.applied_as if isinstance(unit, Release) else unit.declared_by)
    raw = declarer.raw if declarer else None
    if text_at(raw, "kind") == "HelmRelease":
        remediation = at(raw, "spec", "upgrade", "remediation")
        return text_at(remediation, "strategy") == "uninstall" and bool(at(remediation, "retries"))
    is_forced = text_at(raw, "kind") == "Kustomization" and at(raw, "spec", "force") is True
    return is_forced or marks.get(_FLUX_FORCE, "").lower() == "enabled"
