"""What the rules about a DoNotSchedule constraint's skew share."""

from collections.abc import Callable, Sequence
from functools import partial

from podplan._analyses.check.question import Question
from podplan._analyses.narration.causes import Cause, blame_spec
from podplan._analyses.narration.exclusions import domain_titles
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Revision
from podplan._engine.status import is_stuck, own_spread
from podplan._kube.scheduling.plugins.pod_topology_spread import SpreadCounts
from podplan._wording import listed, natural_order


class SkewQuestion(Question):
    about_skew = True

    def has_hard_spread(self) -> bool:
        classes = [self.world.variants.examples(revision)[0].cls for revision in self._revisions(self.latest)]
        return not self.workload.kind.per_node and any(
            one.hard and one.counts(cls) for cls in classes for one in cls.spread
        )

    def topologies(self) -> Sequence[Callable[[int], str | None]]:
        keys = dict.fromkeys(one.topology_key for one in self.variant.cls.spread if one.hard)
        return [partial(self._label, key) for key in keys]

    def _label(self, key: str, node: int) -> str | None:
        return self.world.nodes[node].metadata.labels.get(key)

    def _revisions(self, newest: Revision) -> list[Revision]:
        """The revisions that have pods once a rollout is over."""
        return [newest] if self.workload.kind.rolls else self.workload.revisions

    def fails(self, end: End[State]) -> bool:
        return not is_stuck(end, self.workload) and self._worst(end.state) is not None

    def severity(self, end: End[State]) -> int:
        worst = self._worst(end.state)
        return worst[1].skew if worst else 0

    def skew_cause(self, state: State, opening: str, why: str) -> Cause:
        worst = self._worst(state)
        assert worst
        variant, counts = worst
        rule = counts.rule
        ranked = sorted(counts.counts, key=lambda domain: (-counts.counts[domain], natural_order(domain)))
        shown = ranked if len(ranked) <= 4 else [ranked[0], ranked[-1]]
        spread = listed(
            f"{counts.counts[one]:,} in {title}"
            for one, title in zip(shown, domain_titles(rule.topology_key, shown), strict=True)
        )
        others = [
            other
            for other in self.world.in_namespace[self.workload.namespace]
            if any(rule.counts(one.cls) for one, _ in state.pods(other).groups)
        ]
        return Cause(
            f"{opening} {spread}: a skew of {counts.skew}, where maxSkew is {rule.max_skew}. {why}",
            blame=(blame_spec(variant, rule.path, "holds only at the moment when a pod is placed"),),
            bystanders=tuple(others),
        )

    def _worst(self, state: State) -> tuple[PodVariant, SpreadCounts] | None:
        desired = state.pods(self.workload).desired
        assert desired
        variants = [self.world.variants.examples(revision)[0] for revision in self._revisions(desired.newest)]
        over = [
            (variant, one) for variant in variants for one in own_spread(state, variant) if one.skew > one.rule.max_skew
        ]
        return max(over, key=lambda pair: pair[1].skew, default=None)
