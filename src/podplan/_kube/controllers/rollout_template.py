"""What the controller of Argo Rollouts adds to a revision's template."""

from collections.abc import Sequence

from msgspec.structs import replace

from podplan._kube.objects.labels import HOSTNAME, ROLLOUT_HASH
from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.objects.pod import PodAffinity, PodAffinityTerm, PodTemplateSpec, WeightedPodAffinityTerm
from podplan._kube.objects.rollout import Rollout


def with_additions(rollout: Rollout, template: PodTemplateSpec, earlier: Sequence[str]) -> PodTemplateSpec:
    """With the labels of a stable pod, and the strategy's `antiAffinity` to the revisions that have those hashes."""
    strategy, rules = rollout.strategy, template.spec.affinity.pod_anti_affinity
    if strategy.anti_affinity and earlier:
        selector = LabelSelector(match_expressions=(Requirement(key=ROLLOUT_HASH, operator="In", values=(*earlier,)),))
        term = PodAffinityTerm(label_selector=selector, namespaces=(rollout.namespace,), topology_key=HOSTNAME)
        if preferred := strategy.anti_affinity.preferred:
            weighted = WeightedPodAffinityTerm(weight=preferred.weight, pod_affinity_term=term)
            rules = replace(rules, preferred=(*rules.preferred, weighted))
        else:
            rules = replace(rules, required=(*rules.required, term))
    return _with(template, template.metadata.labels | strategy.stable_metadata.labels, rules)


def without_additions(rollout: Rollout, template: PodTemplateSpec) -> PodTemplateSpec:
    """The template of a running ReplicaSet, as it was written."""
    added, written = {ROLLOUT_HASH, *rollout.role_keys}, rollout.template.metadata.labels
    labels = {key: value for key, value in template.metadata.labels.items() if key not in added}
    labels |= {key: value for key, value in written.items() if key in added}
    rules = template.spec.affinity.pod_anti_affinity
    required = tuple(term for term in rules.required if not _is_added(term))
    preferred = tuple(one for one in rules.preferred if not _is_added(one.pod_affinity_term))
    return _with(template, labels, PodAffinity(required=required, preferred=preferred))


def _is_added(term: PodAffinityTerm) -> bool:
    expressions = term.label_selector.match_expressions if term.label_selector else ()
    return [(one.key, one.operator) for one in expressions] == [(ROLLOUT_HASH, "In")]


def _with(template: PodTemplateSpec, labels: dict[str, str], rules: PodAffinity) -> PodTemplateSpec:
    spec = replace(template.spec, affinity=replace(template.spec.affinity, pod_anti_affinity=rules))
    return replace(template, metadata=replace(template.metadata, labels=labels), spec=spec)
