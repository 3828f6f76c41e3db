"""A rollout, or scaling down, leaves a DoNotSchedule constraint's skew above its maxSkew."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from podplan._analyses.check.check_context import Trial
from podplan._analyses.check.proofs.evenness import Evenness
from podplan._analyses.check.question import Question
from podplan._analyses.check.rules.rollout import RolloutQuestion
from podplan._analyses.narration.causes import Cause, blame_spec
from podplan._analyses.narration.exclusions import domain_titles
from podplan._engine.search.exhaustive import End
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Style
from podplan._engine.status import is_stuck, own_spread, wanted_pods
from podplan._kube.scheduling.plugins.pod_topology_spread import SpreadCounts
from podplan._wording import counted, listed, natural_order

_MOST_GROWTH = 1_000
"""An autoscaler's maximum is sometimes a number that only means "no limit"."""


class _SkewQuestion(Question):
    def has_hard_spread(self) -> bool:
        cls = self.variant.cls
        return self.workload.style is not Style.DAEMON and any(one.hard and one.counts(cls) for one in cls.spread)

    def fails(self, end: End[State]) -> bool:
        return not is_stuck(end, self.workload) and self._worst(end.state) is not None

    def severity(self, end: End[State]) -> int:
        worst = self._worst(end.state)
        return worst[1].skew if worst else 0

    def _cause(self, state: State, opening: str, why: str) -> Cause:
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
        variant = self.world.variants.examples(desired.newest)[0]
        over = [one for one in own_spread(state, variant) if one.skew > one.rule.max_skew]
        return (variant, max(over, key=lambda one: one.skew)) if over else None


class RolloutSkew(_SkewQuestion, RolloutQuestion):
    rule = "rollout-skew"
    safe = "A rollout leaves the skew within maxSkew"

    def applies(self) -> bool:
        return self.rolls() and self.has_hard_spread()

    def cause(self, end: End[State]) -> Cause:
        why = "New pods are placed while old ones still count, and nothing moves them afterwards."
        return self._cause(end.state, "The rollout ends with", why)

    def is_excluded(self) -> bool:
        arguments = [Evenness(self.proofs, revision) for _, revision in self.rollouts()]
        return all(one.keeps_its_skew(spread) for one in arguments for spread in one.hard_spread())


class ScaleDownSkew(_SkewQuestion):
    rule = "scale-down-skew"
    safe = "Scaling down leaves the skew within maxSkew"

    def applies(self) -> bool:
        return self.workload.scalable and self.has_hard_spread() and bool(self._smaller)

    def trials(self, deployed: State) -> Sequence[Trial]:
        return list(self._smaller.values())

    def cause(self, end: End[State]) -> Cause:
        opening = f"Scaling down to {counted(wanted_pods(end.state, self.workload), 'replica')} leaves"
        chooser = (
            "the highest ordinals go"
            if self.workload.style is Style.STATEFUL
            else "the choice of pods to delete knows no zones"
        )
        return self._cause(end.state, opening, f"Spread applies only when a pod is placed, and {chooser}.")

    def extra_pods(self) -> int:
        return self._peak

    def is_excluded(self) -> bool:
        argument, most = Evenness(self.proofs, self.latest), max(self._smaller)
        return all(argument.keeps_its_skew_when_shrunk(spread, most) for spread in argument.hard_spread())

    @cached_property
    def _peak(self) -> int:
        """A workload that starts at its autoscaler's minimum shrinks only after it has grown."""
        autoscaler, replicas = self.context.setup.autoscalers.get(self.workload.id), self.workload.replicas
        if not autoscaler or not 0 < replicas <= autoscaler.spec.min_replicas:
            return replicas
        return min(autoscaler.spec.max_replicas, replicas + _MOST_GROWTH)

    @cached_property
    def _smaller(self) -> dict[int, Trial]:
        """By replicas; about half first, where the skew can be largest."""
        workload, context = self.workload, self.context
        autoscaler = context.setup.autoscalers.get(workload.id)
        counts = [autoscaler.spec.min_replicas] if autoscaler else list(range(1, workload.replicas))
        counts.sort(key=lambda count: abs(2 * count - workload.replicas))
        downs = {count: context.scaling(workload, count) for count in counts if count < self._peak}
        if self._peak == workload.replicas:
            return {**downs}
        return {count: replace(context.scaling(workload, self._peak), then=down) for count, down in downs.items()}
