"""The controller of Argo Rollouts: the sizes that each step asks for, and the way from one step to the next."""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from podplan._kube.controllers.deployment import Pace, pace
from podplan._kube.objects.rollout import BlueGreen, Canary, CanaryScale, CanaryStep
from podplan._kube.objects.workloads import DeploymentStrategy, RollingUpdateDeployment

Strategy = Canary | BlueGreen


class Stage(NamedTuple):
    """A step that waits for pods. The last stage is the one after all steps, which ends in the promotion."""

    step: int
    new: int
    stable: int


class SetCounts(NamedTuple):
    size: int
    ready: int
    active: int

    @property
    def available(self) -> int:
        """The ready pods that are to stay."""
        return min(self.size, self.ready)


class Progress(NamedTuple):
    step: int | None
    """None once the newest revision is the stable one. Until then, the first size is the stable revision's."""
    sizes: tuple[int, ...]


def is_paced(strategy: Strategy) -> bool:
    """Whether it is a canary without traffic routing, which alone keeps to `maxSurge`."""
    return isinstance(strategy, Canary) and strategy.traffic_routing is None


def canary_pace(canary: Canary, replicas: int) -> Pace:
    limits = RollingUpdateDeployment(max_surge=canary.max_surge, max_unavailable=canary.max_unavailable)
    return pace(DeploymentStrategy(rolling_update=limits), replicas)


def stages(strategy: Strategy, replicas: int) -> tuple[Stage, ...]:
    """Pauses, analyses and the like pass at once, so they are no stages."""
    if isinstance(strategy, BlueGreen):
        preview = strategy.preview_replica_count
        return *(() if preview is None else (Stage(0, preview, replicas),)), Stage(1, replicas, replicas)
    if strategy.traffic_routing is None:
        return _paced_stages(strategy.steps, replicas, canary_pace(strategy, replicas).surge > 0)
    least = min(strategy.min_pods_per_replica_set, replicas)
    return _routed_stages(strategy.steps, replicas, strategy.full_weight, least, strategy.dynamic_stable_scale)


def stages_from(strategy: Strategy, replicas: int, step: int) -> tuple[Stage, ...]:
    every = stages(strategy, replicas)
    return tuple(one for one in every if one.step >= step) or every[-1:]


@lru_cache(maxsize=256)
def _paced_stages(steps: tuple[CanaryStep, ...], replicas: int, surges: bool) -> tuple[Stage, ...]:
    weights = ((index, step.set_weight) for index, step in enumerate(steps) if step.set_weight is not None)
    split = (Stage(index, *_nearest_split(weight, replicas, surges)) for index, weight in weights)
    return *split, Stage(len(steps), replicas, 0)


def _nearest_split(weight: int, replicas: int, surges: bool) -> tuple[int, int]:
    """The canary and stable pods whose ratio is nearest to the weight. One pod more than `replicas` may help."""
    if not replicas or not 0 < weight < 100:
        return (replicas, 0) if weight > 0 else (0, replicas)
    fewer, more = replicas * weight // 100, _share(replicas, weight, 100)
    may_be_empty = replicas == 1 and not surges
    splits = []
    for total in range(replicas, replicas + 1 + surges):
        is_halfway = total * weight % 100 == 50
        splits += [(more, total - more)] * (more < total or may_be_empty)
        splits += [(fewer, total - fewer)] * (not is_halfway and (fewer > 0 or may_be_empty))
    return min(splits, key=lambda split: abs(Fraction(100 * split[0], sum(split)) - weight), default=(0, replicas))


@lru_cache(maxsize=256)
def _routed_stages(
    steps: tuple[CanaryStep, ...], replicas: int, full: int, least: int, is_dynamic: bool
) -> tuple[Stage, ...]:
    def pods_for(weight: int) -> int:
        count = _share(replicas, weight, full)
        return max(count, least) if count > 0 else 0

    def stage(index: int, scale: CanaryScale, weight: int, moved: int) -> Stage:
        """`moved` is the traffic that has left the stable pods, which is that of the step before."""
        if scale.replicas is not None:
            new, weight = max(scale.replicas, least * is_dynamic) if scale.replicas else 0, 0
        else:
            weight = weight if scale.weight is None else scale.weight
            new = pods_for(weight)
        return Stage(index, new, pods_for(full - min(weight, moved)) if is_dynamic else replicas)

    found, traffic, scale = [], 0, CanaryScale()
    for index, step in enumerate(steps):
        moved = traffic
        if step.set_canary_scale:
            scale = CanaryScale() if step.set_canary_scale.match_traffic_weight else step.set_canary_scale
        elif step.set_weight is not None:
            traffic = step.set_weight
        else:
            continue
        found.append(stage(index, scale, traffic, moved))
    return *found, stage(len(steps), CanaryScale(), full, traffic)


def _share(replicas: int, weight: int, full: int) -> int:
    return -(-replicas * weight // full)


def next_progress(strategy: Strategy, replicas: int, step: int | None, sets: Sequence[SetCounts]) -> Progress:
    """One move: of the stable set, else of the new one, else of the others, else to the next step."""
    *others, new = sets
    if step is None:
        room = _room(strategy, replicas, sets)
        sizes = [*(one.size for one in others), min(replicas, new.size + room)]
        if sizes[-1] == new.size:
            sizes[:-1] = _retired(strategy, replicas, others, sets, is_promoted=True)
        return Progress(None, tuple(sizes))
    stable = others.pop(0)
    stage, *later = stages_from(strategy, replicas, step)
    kept = [one.size for one in others]
    stable_size, new_size = _sizes_towards(strategy, replicas, stage, sets)
    if stable_size != stable.size:
        return Progress(step, (stable_size, *kept, new.size))
    if new_size != new.size:
        return Progress(step, (stable.size, *kept, new_size))
    sizes = [stable.size, *_retired(strategy, replicas, others, sets, is_promoted=False), new.size]
    if sizes[1:-1] == kept and _is_done(strategy, stage, sets, is_last=not later):
        step = later[0].step if later else None
    return Progress(step, tuple(sizes))


def _room(strategy: Strategy, replicas: int, sets: Sequence[SetCounts]) -> int:
    """How many pods may be added."""
    if isinstance(strategy, Canary) and is_paced(strategy):
        return max(0, replicas + canary_pace(strategy, replicas).surge - sum(one.size for one in sets))
    return replicas


def _sizes_towards(strategy: Strategy, replicas: int, stage: Stage, sets: Sequence[SetCounts]) -> tuple[int, int]:
    """The next sizes of the stable and of the new set."""
    stable, *others, new = sets
    if not (isinstance(strategy, Canary) and is_paced(strategy)):
        # Traffic is not moved while the stable pods could not bear their share of it.
        held = min(stable.size, replicas) if stable.available < stage.stable else 0
        return max(stage.stable, held), stage.new
    room, allowed = _room(strategy, replicas, sets), canary_pace(strategy, replicas)
    stable_size = max(stable.size, min(stage.stable, stable.size + room))
    new_size = max(new.size, min(stage.new, new.size + room - (stable_size - stable.size)))
    is_backwards = stage.new < new.size
    giver, taker = (new, stable) if is_backwards else (stable, new)
    floor = replicas - allowed.unavailable
    if any(one.size for one in others) or giver.size + taker.available <= floor:
        return stable_size, new_size
    given, taken = (new_size, stable_size) if is_backwards else (stable_size, new_size)
    if giver.size > (target := stage.new if is_backwards else stage.stable):
        given = max(target, floor - taker.available)
    # After a scale-down the two can exceed the surge. The taker then yields too, as far as enough pods stay ready.
    ceiling = replicas + allowed.surge
    taken = max(0, min(taken, ceiling - given))
    taken = max(taken, min(taker.ready, floor - min(giver.ready, given)))
    given = max(0, min(given, ceiling - taken))
    return (taken, given) if is_backwards else (given, taken)


def _retired(
    strategy: Strategy, replicas: int, old: Sequence[SetCounts], sets: Sequence[SetCounts], *, is_promoted: bool
) -> list[int]:
    """The next sizes of the sets that are neither stable nor new. A delay only makes this move slow."""
    if isinstance(strategy, BlueGreen):
        return [0] * len(old)
    sizes = [one.available for one in old]
    spare = sum(one.available for one in sets) - replicas + canary_pace(strategy, replicas).unavailable
    if is_paced(strategy):
        for index in reversed(range(len(sizes))):
            cut = max(0, min(spare, sizes[index]))
            sizes[index], spare = sizes[index] - cut, spare - cut
        return sizes
    # The canary's Service stays with a superseded canary until a new pod is ready.
    return [0] * len(old) if spare > 0 and (is_promoted or sets[-1].ready) else sizes


def _is_done(strategy: Strategy, stage: Stage, sets: Sequence[SetCounts], *, is_last: bool) -> bool:
    stable, *others, new = sets
    is_whole = new.size == new.ready == stage.new
    if isinstance(strategy, BlueGreen):
        return is_whole
    if threshold := strategy.replica_progress_threshold:
        needed = _share(stage.new, threshold.value, 100) if threshold.type == "Percent" else threshold.value
        is_whole = new.ready >= (min(needed, stage.new) if is_last else needed)
    if is_last or not is_whole:
        return is_whole
    if not strategy.dynamic_stable_scale and not stable.size == stable.active == stage.stable:
        return False
    return not (is_paced(strategy) and any(one.ready for one in others))
