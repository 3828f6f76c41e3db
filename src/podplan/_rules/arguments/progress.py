"""Shows that a workload's pods are always created, placed and started, or that some never are."""

from podplan._cluster.masks import EVERY_NODE, members
from podplan._controllers import quota
from podplan._controllers.node_autoscaler import may_bring_node
from podplan._controllers.node_lifecycle import seconds_until_eviction
from podplan._controllers.stateful_set import ordinals
from podplan._objects.workloads import StatefulSet
from podplan._rules.arguments.disks import claims_are_all_new, disk_reaches, has_only_its_own_claims
from podplan._rules.arguments.room import Room
from podplan._rules.arguments.scene import Disturbance, Scene, Scenes
from podplan._simulation import relations as ways
from podplan._simulation.pods import BOUND, NO_PODS, UNBOUND
from podplan._simulation.steps.creation import quota_used
from podplan._simulation.steps.placing import may_preempt
from podplan._simulation.workloads import PodKind, Revision, Style, Workload


def steady_scene(scenes: Scenes, disturbance: Disturbance) -> Scene:
    """The scene, in which the pods that may be preempted float too."""
    scene = scenes.after(disturbance)
    if scene.without_preemption is None:
        threats = [_threat(scenes, scene, workload, pods) for workload, pods in scene.floating.items()]
        scene.without_preemption = _with_victims_freed(scenes, scene, [one for one in threats if one is not None])
    return scene.without_preemption


def keeps_its_pods(scenes: Scenes, workload: Workload) -> bool:
    """Whether nothing but its own controller deletes a pod of the workload while deploying and rolling out."""
    world = scenes.inquiry.world
    lowest = min(kind.cls.priority for kind in world.kinds.of(workload))
    scene = scenes.after()
    if any(kind.cls.priority > lowest for kind in world.kinds.of(workload)):
        return False
    if steady_scene(scenes, None) is not scene and any(
        kind.cls.priority > lowest for other in scene.floating for kind in world.kinds.of(other)
    ):
        return False
    return not any(_can_expire(scene, kind) for kind in world.kinds.of(workload))


def always_runs(
    scenes: Scenes,
    revision: Revision,
    *,
    siblings: int | None = None,
    replicas: int | None = None,
    disturbance: Disturbance = None,
    first_placement: bool = False,
) -> bool:
    """Whether no pod of the revision can be left waiting.

    With `siblings`, all the workload's pods float, and at most so many are bound while one waits. Without, only
    those that the disturbance moves.
    """
    workload, inquiry = revision.workload, scenes.inquiry
    scene = steady_scene(scenes, disturbance)
    if any(inquiry.start.is_down(node) for node in inquiry.start.pods(workload).by_node(BOUND)):
        return False
    if siblings is None:
        if workload not in scene.floating:
            return True
        siblings = scene.floating[workload] - 1
    else:
        scene = scene.freed({workload: siblings + 1})
        if (threat := _threat(scenes, scene, workload, siblings + 1)) is not None:
            scene = _with_victims_freed(scenes, scene, [threat])
    if not inquiry.world.spares or may_bring_node(inquiry.world.kinds.examples(revision)[0].cls.priority):
        return all(
            _is_admitted(scene, kind, siblings)
            and _has_plain_storage(scenes, kind)
            and _finds_a_live_node(scenes, scene, kind, siblings, first_placement)
            for kind in _distinct_kinds(scene, revision, workload.replicas if replicas is None else replicas)
        )
    return False


def never_fits(scenes: Scenes, revision: Revision, pods: int | None, disturbance: Disturbance = None) -> bool:
    """Whether the fixed pods leave no room for `pods` of the revision, or else for those that are disturbed."""
    workload, world = revision.workload, scenes.inquiry.world
    scene = steady_scene(scenes, disturbance)
    if pods is None:
        if workload in steady_scene(scenes, None).floating or workload not in scenes.after(disturbance).floating:
            return False
        pods = scenes.after(disturbance).floating[workload]
    else:
        scene = scene.freed({workload: pods})
    kind = world.kinds.examples(revision)[0]
    has_affinity = any(term.hard and not term.anti for term in kind.cls.terms)
    if (
        workload.style is Style.DAEMON
        or kind.node_name
        or kind.cls.claims
        or has_affinity
        or may_preempt(scene.state, kind)
    ):
        return False
    room = Room(scenes.inquiry.relations, scene, kind)
    nodes = list(members(room.nodes))
    slots = (min(room.spare[name][node] // amount + 1 for name, amount in room.requests.items()) for node in nodes)
    most = (
        len(nodes)
        if kind.cls.host_ports and scenes.inquiry.relations.bearing(kind.cls, kind.cls) & ways.SHARES_PORT
        else int(sum(slots))
    )
    for term in kind.cls.terms:
        domains = room.domains(term.topology_key)
        if term.hard and world.cluster.selects(term, kind.cls) and not room.nodes & ~domains.labelled:
            most = min(most, domains.span(room.nodes)[1])
    for spread in room.hard_spread:
        others = (other for one in scene.floating if one is not workload for other in world.kinds.of(one))
        if (
            world.spares
            or not spread.path
            or not spread.counts(kind.cls)
            or any(spread.counts(other.cls) for other in others)
        ):
            continue
        counts = room.fixed_counts(spread)
        floor = (
            0
            if len(counts) < (spread.source.min_domains or 1)
            else min((count for domain, count in counts.items() if not domain & room.nodes), default=None)
        )
        if floor is not None:
            places = sum(
                max(0, floor + spread.max_skew - count) for domain, count in counts.items() if domain & room.nodes
            )
            # Pods that are placed while the lost ones still count get past the floor; the last one does not.
            if disturbance is None:
                most = min(most, places)
            elif not places:
                return True
    return most < pods


def _distinct_kinds(scene: Scene, revision: Revision, replicas: int) -> list[PodKind]:
    kinds, owner, workload = scene.state.world.kinds, revision.owner, revision.workload
    # Only a Deployment is sure to clear away an old pod that waits, and to make no more like it.
    revisions = [revision] if workload.style is Style.DEPLOYMENT else workload.revisions[: revision.number]
    waiting = [kind for kind, phase in scene.state.world.base.get(workload, NO_PODS).groups if phase in UNBOUND]
    if not isinstance(owner, StatefulSet) or not (owner.spec.volume_claim_templates or kinds.identity_matters):
        return [*waiting, *(kind for one in revisions for kind in kinds.examples(one))]
    fixed = {kind.ordinal for kind, _ in scene.state.pods(workload).groups}
    moving = [ordinal for ordinal in ordinals(owner.spec, replicas) if ordinal not in fixed]
    if claims_are_all_new(scene.state.world, workload) and not kinds.identity_matters:
        moving = moving[:1]
    return [*waiting, *(kinds.new(one, ordinal) for one in revisions for ordinal in moving)]


def _threat(scenes: Scenes, scene: Scene, workload: Workload, pods: int) -> int | None:
    """The priority with which the workload may preempt, unless it finds room even beside terminating pods."""
    risky = (
        kind.cls.priority
        for kind in scene.state.world.kinds.of(workload)
        if may_preempt(scene.state, kind)
        and (kind.cls.claims or not Room(scenes.inquiry.relations, scene, kind).is_certain(2 * pods - 1, times=2))
    )
    return max(risky, default=None)


def _with_victims_freed(scenes: Scenes, scene: Scene, threats: list[int]) -> Scene:
    if not threats:
        return scene
    world = scene.state.world
    weaker = (one for one in world.base if any(kind.cls.priority < max(threats) for kind in world.kinds.of(one)))
    victims = scenes.most_pods(weaker)
    return scene.freed({one: max(pods, scene.floating.get(one, 0)) for one, pods in victims.items()})


def _is_admitted(scene: Scene, kind: PodKind, siblings: int) -> bool:
    state = scene.state
    if kind.refusal or kind.node_name:
        return False
    for limit in state.policies.quotas(kind.cls.namespace):
        used = quota_used(state, limit)
        for workload, pods in {**scene.floating, kind.workload: siblings}.items():
            if workload.namespace == limit.namespace:
                copies = (
                    (pods + (workload is kind.workload)) * len(state.world.nodes)
                    if workload.style is Style.DAEMON
                    else pods
                )
                usages = [state.policies.usage(limit, other) for other in state.world.kinds.of(workload)]
                used.update({name: copies * max(one.get(name, 0) for one in usages) for name in limit.spec.hard})
        if quota.refusal(limit, used, kind.cls.spec):
            return False
    return True


def _has_plain_storage(scenes: Scenes, kind: PodKind) -> bool:
    """Whether no other pod decides where its volumes are, or keeps it from them."""
    claims = scenes.inquiry.world.cluster.storage.claims
    if has_only_its_own_claims(scenes, kind):
        return True
    used = [claims.get(use.claim or "") for use in kind.cls.claims]
    return not kind.shared_disks and all(
        claim and claim.spec.volume_name and "ReadWriteOncePod" not in claim.spec.access_modes for claim in used
    )


def _finds_a_live_node(scenes: Scenes, scene: Scene, kind: PodKind, siblings: int, first_placement: bool) -> bool:
    reaches = [EVERY_NODE] if first_placement else disk_reaches(scenes, kind)
    state = scene.state
    eligible = state.scheduler().eligible(kind.cls)
    dead = (node for node in (*state.world.evicting_nodes, *state.nodes) if state.is_down(node))
    if _can_expire(scene, kind) or any(eligible >> node & 1 for node in dead):
        return False
    room = Room(scenes.inquiry.relations, scene, kind)
    drained = 0 if state.draining is None else 1 << state.draining
    return all(room.is_certain(siblings, within=reach & ~drained) for reach in reaches)


def _can_expire(scene: Scene, kind: PodKind) -> bool:
    state = scene.state
    world, eligible = state.world, state.scheduler().eligible(kind.cls)
    held = world.base[kind.workload].by_node(BOUND) if kind.workload in world.base else ()
    return any(
        (eligible >> node & 1 or node in held) and seconds_until_eviction(kind.cls.spec, world.nodes[node]) is not None
        for node in world.evicting_nodes
    )
