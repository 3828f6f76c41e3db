"""Required affinity or anti-affinity between pods, turned into spread or into a preference."""

from collections.abc import Iterator

from podplan._fixes.edit import Edit, Loss
from podplan._fixes.subject import STUCK_RULES, Subject, domain_of
from podplan._objects.pod import PREFERRED, REQUIRED, PodAffinity

_STRONGEST = 100


def propose(subject: Subject) -> Iterator[Edit]:
    if subject.rule not in STUCK_RULES:
        return
    yield from _as_spread(subject)
    affinity = subject.spec.affinity
    yield from _as_preference(subject, "podAntiAffinity", affinity.pod_anti_affinity, "anti-affinity", "apart")
    yield from _as_preference(subject, "podAffinity", affinity.pod_affinity, "pod affinity", "together")


def _as_spread(subject: Subject) -> Iterator[Edit]:
    for path, term in subject.repulsions.items():
        selector, domain = term.label_selector, domain_of(term.topology_key)
        if subject.selects_itself(selector) and not any(subject.neighbours(selector)):
            spread = subject.new_spread(term.topology_key, subject.written((*path, "labelSelector")))
            yield subject.edit(
                f"Turn the anti-affinity into a strict spread over {domain}s.",
                Loss.STRICTNESS,
                {**subject.adding_spreads([spread]), path: None},
                f"Replicas share a {domain} once every {domain} has one.",
            )


def _as_preference(subject: Subject, field: str, terms: PodAffinity, name: str, kept: str) -> Iterator[Edit]:
    for index, term in enumerate(terms.required):
        path = subject.path("affinity", field, REQUIRED, index)
        weighted = {"weight": _STRONGEST, "podAffinityTerm": subject.written(path)}
        yield subject.edit(
            f"Make the {name} over {domain_of(term.topology_key)}s a preference.",
            Loss.THE_GUARANTEE,
            {subject.path("affinity", field, PREFERRED, len(terms.preferred)): weighted, path: None},
            f"Only scores keep the pods {kept}.",
        )
