"""Required affinity or anti-affinity between pods, turned into spread or into a preference."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target, domain_of
from podplan._kube.objects.pod import PREFERRED, REQUIRED, PodAffinity

_STRONGEST = 100


def propose(target: Target) -> Iterator[Edit]:
    if not target.question.hangs:
        return
    yield from _as_spread(target)
    affinity = target.spec.affinity
    yield from _as_preference(target, "podAntiAffinity", affinity.pod_anti_affinity, "anti-affinity", "apart")
    yield from _as_preference(target, "podAffinity", affinity.pod_affinity, "pod affinity", "together")


def _as_spread(target: Target) -> Iterator[Edit]:
    for path, term in target.repulsions.items():
        selector, domain = term.label_selector, domain_of(term.topology_key)
        if target.selects_itself(selector) and not any(target.neighbours(selector)):
            spread = target.new_spread(term.topology_key, target.written((*path, "labelSelector")))
            yield target.edit(
                f"Turn the anti-affinity into a strict spread over {domain}s.",
                Loss.STRICTNESS,
                {**target.adding_spreads([spread]), path: None},
                f"Replicas share a {domain} once every {domain} has one.",
            )


def _as_preference(target: Target, field: str, terms: PodAffinity, name: str, kept: str) -> Iterator[Edit]:
    for index, term in enumerate(terms.required):
        path = target.path("affinity", field, REQUIRED, index)
        weighted = {"weight": _STRONGEST, "podAffinityTerm": target.written(path)}
        yield target.edit(
            f"Make the {name} over {domain_of(term.topology_key)}s a preference.",
            Loss.THE_GUARANTEE,
            {target.path("affinity", field, PREFERRED, len(terms.preferred)): weighted, path: None},
            f"Only scores keep the pods {kept}.",
        )
