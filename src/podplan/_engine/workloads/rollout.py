"""Argo Rollouts: a ReplicaSet for each revision, resized step by step until the newest is promoted."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, cast

import msgspec

from podplan._engine.state.claims import REGROUP
from podplan._engine.state.pods import ACTIVE, BOUND, READY, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.workloads.controller import Adopted
from podplan._engine.workloads.deployment import adopt_sets, why_none_may_be_missing
from podplan._engine.workloads.replica_set import ReplicaSetController
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.controllers.rollout import (
    Progress,
    SetCounts,
    Strategy,
    canary_pace,
    is_paced,
    next_progress,
    stages,
    stages_from,
)
from podplan._kube.controllers.rollout_template import without_additions
from podplan._kube.objects.labels import POD_TEMPLATE_HASH
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.rollout import BlueGreen, Canary, Rollout
from podplan._wording import counted


class RolloutController(ReplicaSetController[Rollout]):
    """Until the promotion, `Desired.step` is set and the first revision is the stable one."""

    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        owner = self.owner()
        status = owner.status
        adopted = adopt_sets(
            self.workload,
            pods,
            history,
            admission,
            as_written=lambda template: without_additions(owner, template),
            first=status.stable_hash,
            current=status.current_pod_hash,
        )
        if len(adopted.revisions) == 1 or adopted.revisions[-1].hash == status.stable_hash:
            return adopted
        if status.abort or adopted.revisions[-1].hash != status.current_pod_hash:
            return adopted._replace(step=0)
        is_past_its_steps = status.promote_full or status.blue_green.scale_up_preview_check_point
        last = stages(owner.strategy, self.workload.replicas)[-1].step
        return adopted._replace(step=last if is_past_its_steps else status.current_step_index)

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        before = pods.desired
        if before is None:
            return asked._replace(sizes=(0,))
        stable = before.newest if before.step is None else before.revisions[0]
        in_use = {stable, *(variant.revision for variant, _ in pods.groups)}
        sets = {stable: 0} | {
            one: n for one, n in zip(before.revisions, before.sizes, strict=True) if n or one in in_use
        }
        sets[asked.newest] = sets.pop(asked.newest, 0)
        steps = [getattr(self.owner(one).strategy, "steps", None) for one in (before, asked)]
        step = None if asked.newest is stable else before.step if asked.newest is before.newest else 0
        step = step and step * (steps[0] == steps[1])
        return asked._replace(revisions=tuple(sets), sizes=tuple(sets.values()), step=step)

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        if desired.step is not None or any(desired.sizes[:-1]) or desired.sizes[-1] != desired.replicas:
            sets = [
                SetCounts(size, pods.count((READY,), revision), pods.count(ACTIVE, revision))
                for revision, size in zip(desired.revisions, desired.sizes, strict=True)
            ]
            progress = next_progress(self.owner(desired).strategy, desired.replicas, desired.step, sets)
            if progress != (desired.step, desired.sizes):
                yield Advance(self.workload, desired, progress)
        yield from super().steps(state, pods, desired)

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        return max(super().shortfall(state, pods, desired), int(desired.step is not None))

    def still_to_create(self, state: State, pods: Pods, desired: Desired) -> Iterator[PodVariant]:
        if self.only_moves_forward(desired):
            return super().still_to_create(state, pods, desired)
        return map(state.world.variants.new, desired.revisions)

    def scale_seen_by_budgets(self, pods: Pods, desired: Desired) -> int:
        # The disruption controller looks past a ReplicaSet only to a Deployment.
        in_use = {variant.revision for variant, _ in pods.groups}
        return sum(size for one, size in zip(desired.revisions, desired.sizes, strict=True) if one in in_use)

    def only_moves_forward(self, desired: Desired) -> bool:
        if desired.step is None:
            return desired.sizes[-1] <= desired.replicas
        strategy = self.owner(desired).strategy
        ahead = [(one.new, one.stable) for one in stages_from(strategy, desired.replicas, desired.step)]
        if any(desired.sizes[1:-1]) or getattr(strategy, "replica_progress_threshold", None):
            return False
        moves = pairwise([(desired.sizes[-1], desired.sizes[0]), *ahead])
        return all(new <= next_new and stable >= next_stable for (new, stable), (next_new, next_stable) in moves)

    def waits_for_whole_steps(self, desired: Desired) -> bool:
        return not is_paced(self.owner(desired).strategy)

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        if not rolling:
            return replicas
        surged = (replicas + canary_pace(one, replicas).surge for one in self._canaries() if is_paced(one))
        whole = (replicas + self._largest(one, replicas) for one in self._strategies() if not is_paced(one))
        return max(*surged, *whole, self.most_placed(replicas)) + self._superseded(replicas)

    def most_placed(self, replicas: int) -> int:
        return max(_placed(one, replicas) for one in self._strategies())

    def most_beside_a_waiting_pod(self, replicas: int) -> int:
        most = replicas - 1
        for strategy in self._strategies():
            most = max(most, *(one.new + one.stable - 1 for one in stages(strategy, replicas)))
            if isinstance(strategy, Canary):
                # Old pods stay as long as the minimum needs them.
                most = max(most, replicas - canary_pace(strategy, replicas).unavailable)
        return most + self._superseded(replicas)

    def keeps_new_pods(self, replicas: int) -> bool:
        return all(a.new <= b.new for one in self._strategies() for a, b in pairwise(stages(one, replicas)))

    def waits_for_crashing_pods(self) -> bool:
        return any(is_paced(one) or one.dynamic_stable_scale for one in self._canaries())

    def may_never_advance(self, sizes: range) -> bool:
        thresholds = [(one, one.replica_progress_threshold) for one in self._canaries()]
        return any(
            limit.value > (100 if limit.type == "Percent" else stage.new)
            for canary, limit in thresholds
            if limit
            for replicas in sizes
            for stage in stages(canary, replicas)[:-1]
        )

    def replaces_every_pod(self) -> bool:
        return True

    def why_old_pods_stay(self, written: Mapping[str, Any], replicas: int) -> tuple[FieldPath, str]:
        strategy, path = self.owner().strategy, self.owner().strategy_path
        if isinstance(strategy, BlueGreen):
            return path, "blue-green keeps every old pod until all the new ones are ready"
        if strategy.dynamic_stable_scale:
            return (*path, "dynamicStableScale"), "the stable pods go only after their traffic has moved"
        if strategy.traffic_routing:
            return (*path, "trafficRouting"), "with traffic routing every stable pod stays until the promotion"
        allowed = canary_pace(strategy, replicas).unavailable
        surging = next((one for one in stages(strategy, replicas) if one.new + one.stable > replicas), None)
        if allowed and surging:
            split = f"{counted(surging.new, 'canary pod')} beside {surging.stable:,} stable"
            return (*path, "steps", surging.step), f"step {surging.step + 1} asks for {split}"
        if allowed and len(stages(strategy, replicas)) > 1:
            return path, f"the step keeps its stable pods, and maxUnavailable allows {allowed:,} to be missing"
        return path, why_none_may_be_missing(strategy.max_unavailable, allowed, replicas)

    def written_as(self, owner: Rollout, path: FieldPath, note: str) -> tuple[FieldPath, str]:
        rule = value_at(msgspec.to_builtins(owner), path)
        if rule is None and "podAntiAffinity" in path and owner.strategy.anti_affinity:
            return (*owner.strategy_path, "antiAffinity"), "keeps new pods off the nodes of stable ones"
        keys = value_at(rule, ("matchLabelKeys",)) or ()
        if POD_TEMPLATE_HASH in keys and owner.hash_label not in keys:
            note += f"; a Rollout's pods have {owner.hash_label}, and no {POD_TEMPLATE_HASH}"
        return path, note

    def assumption(self) -> str:
        if self.owner().status.abort:
            return "The aborted update of {} is retried, and its pauses and analyses pass."
        return "The pauses and analyses of {} pass, each update is promoted, and any scale-down delay runs out."

    def _strategies(self) -> list[Strategy]:
        owners = (self.workload.owner, *(one.owner for one in self.workload.revisions))
        return [owner.strategy for owner in owners if isinstance(owner, Rollout)]

    def _canaries(self) -> list[Canary]:
        return [one for one in self._strategies() if isinstance(one, Canary)]

    def _largest(self, strategy: Strategy, replicas: int) -> int:
        return max(one.new for one in stages(strategy, replicas))

    def _superseded(self, replicas: int) -> int:
        """The most pods of canaries that a later revision has replaced before their promotion."""
        latest = self.workload.latest
        if not latest or latest.number <= 2 or all(map(is_paced, self._strategies())):
            return 0
        return (latest.number - 2) * max(self._largest(one, replicas) for one in self._strategies())


def _placed(strategy: Strategy, replicas: int) -> int:
    """A step back deletes pods that a later step makes again."""
    sizes = [(0, replicas), *((one.new, one.stable) for one in stages(strategy, replicas))]
    return sum(max(0, after - before) for pair in pairwise(sizes) for before, after in zip(*pair, strict=True))


class Advance(Step):
    """The controller resizes a ReplicaSet, or goes on to the next step."""

    def __init__(self, workload: Workload, desired: Desired, progress: Progress) -> None:
        self.workload: Workload = workload
        self.desired = desired
        self.progress = progress
        growth = sum(progress.sizes) - sum(desired.sizes)
        self.action = "scale-up" if growth > 0 else "scale-down" if growth else "promote"

    def take(self, state: State, option: Option) -> None:
        state.begin(self.action, self.workload, f"{self.workload.name}: {self._text()}")
        state.edit(self.workload).desired = self.desired._replace(sizes=self.progress.sizes, step=self.progress.step)
        if cast(Rollout, self.desired.owner).strategy.anti_affinity and self.desired.step is not None:
            self._set_superseded_pods_apart(state)

    def _set_superseded_pods_apart(self, state: State) -> None:
        """Argo's `antiAffinity` avoids only the stable revision, but a pod's fixed rule names all earlier ones."""
        for variant, phase, node, count in list(state.pods(self.workload).each(BOUND)):
            is_between = variant.revision not in (self.desired.revisions[0], self.desired.newest)
            if (twin := state.world.variants.superseded(variant, is_so=is_between)) is not variant:
                state.begin(REGROUP, self.workload)
                state.move(variant, phase, None, node, count)
                state.move(twin, None, phase, node, count)

    def _text(self) -> str:
        before, (step, after) = self.desired, self.progress
        strategy = cast(Rollout, before.owner).strategy
        if before.sizes[-1] != after[-1]:
            return f"the {'new ' * (len(after) > 1)}ReplicaSet is scaled to {counted(after[-1], 'pod')}"
        if step is not None and before.sizes[0] != after[0]:
            return f"the stable ReplicaSet is scaled to {counted(after[0], 'pod')}"
        if before.sizes != after:
            return f"the old ReplicaSet is scaled down to {counted(sum(after[step is not None : -1]), 'pod')}"
        if step is None:
            return "the new revision is promoted"
        if isinstance(strategy, BlueGreen):
            return "the preview passes"
        return f"the canary goes on to step {step + 1}" if step < len(strategy.steps) else "the canary's steps are done"
