"""Folds `matchLabelKeys` and `mismatchLabelKeys` into selectors, in the versions that do."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.pod import Pod, PodAffinity, PodAffinityTerm, PodSpec
from podplan._kube.versions import Behaviour, KubeVersion


def affinity_terms(spec: PodSpec) -> Iterator[PodAffinityTerm]:
    for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
        yield from (*rules.required, *(weighted.pod_affinity_term for weighted in rules.preferred))


def label_keys_of(spec: PodSpec) -> list[str]:
    """The pod's labels whose values can end up in its selectors."""
    keys = [key for constraint in spec.topology_spread_constraints for key in constraint.match_label_keys]
    return keys + [key for term in affinity_terms(spec) for key in term.match_label_keys + term.mismatch_label_keys]


def with_label_keys_folded(pod: Pod, version: KubeVersion) -> Pod:
    spec, labels = pod.spec, pod.metadata.labels
    if not label_keys_of(spec):
        return pod
    affinity = replace(
        spec.affinity,
        pod_affinity=_folded_affinity(spec.affinity.pod_affinity, labels, version),
        pod_anti_affinity=_folded_affinity(spec.affinity.pod_anti_affinity, labels, version),
    )
    constraints = spec.topology_spread_constraints
    if version.has(Behaviour.SPREAD_KEYS_FOLDED_INTO_SELECTOR):
        constraints = tuple(
            replace(one, label_selector=_narrowed(one.label_selector, "In", one.match_label_keys, labels))
            for one in constraints
        )
    return replace(pod, spec=replace(spec, affinity=affinity, topology_spread_constraints=constraints))


def _folded_affinity(affinity: PodAffinity, labels: Mapping[str, str], version: KubeVersion) -> PodAffinity:
    def folded(term: PodAffinityTerm) -> PodAffinityTerm:
        if not version.has(Behaviour.AFFINITY_MATCH_LABEL_KEYS):
            return replace(term, match_label_keys=(), mismatch_label_keys=())
        selector = _narrowed(term.label_selector, "In", term.match_label_keys, labels)
        return replace(term, label_selector=_narrowed(selector, "NotIn", term.mismatch_label_keys, labels))

    return PodAffinity(
        required=tuple(map(folded, affinity.required)),
        preferred=tuple(replace(one, pod_affinity_term=folded(one.pod_affinity_term)) for one in affinity.preferred),
    )


def _narrowed(
    selector: LabelSelector | None, operator: str, keys: tuple[str, ...], labels: Mapping[str, str]
) -> LabelSelector | None:
    if selector is None:
        return None
    added = [Requirement(key=key, operator=operator, values=(labels[key],)) for key in keys if key in labels]
    return replace(selector, match_expressions=(*selector.match_expressions, *added))
