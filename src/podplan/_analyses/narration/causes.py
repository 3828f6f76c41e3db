"""Why a workload or a drain is stuck: the cause in a sentence, and the fields of the manifests that are to blame."""

from typing import NamedTuple

from podplan._analyses.narration import helps
from podplan._analyses.narration.exclusions import exclusions, reasons_against
from podplan._analyses.narration.quota import who_holds_the_quota
from podplan._analyses.narration.room import Room, is_passed_over, room_for
from podplan._analyses.narration.volumes import bound_at_once, used_up, why_unmounted
from podplan._engine.actors.drain import still_listed
from podplan._engine.actors.eviction import refusal, status_of
from podplan._engine.state.pods import READY, RUNNING
from podplan._engine.state.policies import Denial
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.status import (
    Churning,
    Crashing,
    Obstacle,
    Stranded,
    Unattached,
    Uncreated,
    Unmounted,
    Unplaced,
    kubernetes_says,
    obstacles,
)
from podplan._engine.workloads.registry import controller_of
from podplan._kube.objects.meta import FieldPath, Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._wording import listed

_MOST_CLAUSES = 3
_MOST_NODES_DRAWN = 15
"""On a larger cluster, a picture with the pods that took the room would be too full to read."""


class Blame(NamedTuple):
    obj: Object
    path: FieldPath
    note: str


class Cause(NamedTuple):
    sentence: str
    said: str | None = None
    """Kubernetes' own message."""
    blame: tuple[Blame, ...] = ()
    bystanders: tuple[Workload, ...] = ()
    """Other workloads whose pods are part of the story."""
    advice: str = ""
    """What usually helps against this cause. If it is empty, the rule's own remedy fits."""
    lacks: tuple[str, ...] = ()
    """The resources of which some node would need more to take the pod."""
    is_inherent: bool = False
    """Whether no placement rule and no added node can remove it."""

    def after(self, opening: str) -> "Cause":
        return self._replace(sentence=f"{opening} {self.sentence}")


def spec_path(owner: Controller | Pod, *path: str | int) -> FieldPath:
    """Where a field of the pod's spec is written."""
    return (*(owner.template_path if isinstance(owner, Controller) else ()), "spec", *path)


def blame_spec(variant: PodVariant, path: FieldPath, note: str) -> Blame:
    owner = variant.revision.owner
    if path[:1] == ("volumes",) and len(path) > 1 and isinstance(owner, Controller):
        name = variant.pod.spec.volumes[int(path[1])].name
        written = [volume.name for volume in owner.template.spec.volumes]
        if name not in written:
            return Blame(owner, ("spec", "volumeClaimTemplates"), note)
        path = ("volumes", written.index(name))
    return Blame(owner, *controller_of(variant.workload).written_as(owner, spec_path(owner, *path), note))


def stuck_cause(state: State, workload: Workload, pod: str = "pod") -> Cause:
    """`pod` is what to call the pod that waits."""
    found = obstacles(state, workload)
    if not found:
        return Cause("Its controller takes no further step.")
    cause = _explain(state, found[0], pod)
    return cause._replace(said=kubernetes_says(state, found[0]), advice=cause.advice or helps.for_obstacle(found[0]))


def _explain(state: State, obstacle: Obstacle, pod: str) -> Cause:
    variant, nodes = obstacle.variant, state.world.nodes
    match obstacle:
        case Unplaced() if variant.node_name:
            problem = "refuses it" if variant.node_name in state.world.cluster.node_index.indices else "does not exist"
            blame = blame_spec(variant, ("nodeName",), "bypasses the scheduler")
            return Cause(f"The {pod} names the node {variant.node_name}, which {problem}.", blame=(blame,))
        case Unplaced():
            return _no_node(state, obstacle, pod)
        case Uncreated(denial=Denial(quota=quota, claim=name) as denial) if quota and name:
            sentence = f"The {pod} never runs: the ResourceQuota {quota.name} has no room for its claim {name}."
            blame = Blame(quota, ("spec", "hard"), "refuses the claim")
            return Cause(f"{sentence} {who_holds_the_quota(state, variant, denial)}".strip(), blame=(blame,))
        case Uncreated(denial=denial) if denial.quota:
            blame = Blame(denial.quota, ("spec", "hard"), "refuses the pod")
            problem = "demands requests or limits that it lacks."
            if "exceeded quota" in denial.message:
                problem = f"has no room for it. {who_holds_the_quota(state, variant, denial)}"
            return Cause(f"The {pod} is never created: the ResourceQuota {denial.quota.name} {problem}", blame=(blame,))
        case Uncreated(denial=Denial(claim=name)) if name:
            claim = state.policies.claims.get(f"{variant.cls.namespace}/{name}")
            blamed = (Blame(claim, ("spec", "resources"), "is refused"),) if claim else ()
            return Cause(f"The {pod} never runs: a LimitRange refuses its claim {name}.", blame=blamed)
        case Uncreated():
            assert variant.refusal
            owner = variant.revision.owner
            within = () if variant.refusal.in_owner else spec_path(owner)[:-1]
            blame = Blame(owner, (*within, *variant.refusal.path), "is refused")
            return Cause(
                f"The {pod} is never created, as admission refuses it: {variant.refusal.message}.", blame=(blame,)
            )
        case Unattached(claim=key):
            claim = state.world.cluster.storage.claims[key]
            path = next(use.path for use in variant.cls.claims if use.claim == key)
            users = tuple(state.world.variants.disk_users[key])
            blames = (
                blame_spec(variant, path, "every pod mounts the same claim"),
                Blame(claim, ("spec", "accessModes"), "one node at a time"),
            )
            return Cause(
                f"The {pod} on {nodes[obstacle.node].name} never starts: the ReadWriteOnce claim {claim.name} "
                f"is attached to {nodes[obstacle.holder].name}, where another pod uses it.",
                blame=blames,
                bystanders=users,
            )
        case Unmounted():
            blames = (
                blame_spec(variant, ("nodeName",), "bypasses the scheduler"),
                blame_spec(variant, obstacle.claim.use.path, "cannot be mounted"),
            )
            where = nodes[obstacle.node].name
            return Cause(f"The {pod} on {where} never starts: {why_unmounted(state, obstacle)}", blame=blames)
        case Stranded(phase="terminating"):
            return Cause(f"A pod on {nodes[obstacle.node].name} never finishes terminating, as the node is down.")
        case Stranded():
            blame = blame_spec(variant, ("tolerations",), "tolerates a node that is down")
            return Cause(f"A pod is on {nodes[obstacle.node].name}, which is down, and tolerates that.", blame=(blame,))
        case Crashing():
            return Cause(f"A pod on {nodes[obstacle.node].name} is crashing now, and never becomes ready.")
        case Churning(actor=actor):
            blame = blame_spec(variant, *actor.loop_field)
            return Cause(actor.loop.format(node=nodes[obstacle.node].name), blame=(blame,))


def _no_node(state: State, waiting: Unplaced, pod: str) -> Cause:
    variant, reasons = waiting.variant, reasons_against(state, waiting)
    found = exclusions(state, waiting, reasons)
    clauses = [one.clause for one in found[:_MOST_CLAUSES]] or ["the cluster has none"]
    if found[_MOST_CLAUSES:]:
        clauses.append("other rules exclude the rest")
    is_lost = any(helps.has_lost_its_disk(state, some) for some in reasons.values())
    room = Room() if is_lost else room_for(state, waiting, reasons)
    of_karpenter = _of_karpenter(state, variant) if waiting.pinned is None else ""
    claims = {one.claim for one in found if one.claim}
    at_once, classes = bound_at_once(state, variant, claims)
    opening = f"{_opening(state, waiting, pod)}: {'; '.join(clauses)}."
    retained = used_up(state, variant, claims)
    sentences = (opening, *room.sentences, of_karpenter, at_once, retained)
    blames = [blame_spec(one.variant, one.path, one.note) for one in found if one.path]
    for lack in (one for one in room.lacks if one.path and all(one.path != other.path for other in found)):
        blames.append(blame_spec(variant, lack.path, f"asks for {lack.request} in all"))
    blames += (Blame(one, ("volumeBindingMode",), "binds claims at once") for one in classes)
    involved = [workload for one in found for workload in one.involved]
    # Where room is all that some node lacks, a selector that keeps the pod off the others is most likely meant.
    advice = [room.advice, *(one.advice for one in found if not (room.lacks and one.is_about_labels))]
    if at_once or retained:
        advice = [helps.FOR_EARLY_BINDING if at_once else helps.FOR_RETAINED_VOLUMES]
    if of_karpenter:
        advice.append("Let a NodePool of Karpenter offer a node that would do.")
    return Cause(
        " ".join(filter(None, sentences)),
        blame=tuple(blames),
        bystanders=tuple(dict.fromkeys([*involved, *(room.tenants if state.world.size <= _MOST_NODES_DRAWN else ())])),
        advice=helps.FOR_A_LOST_DISK if is_lost else helps.joined(advice, {one.closed for one in found}),
        lacks=tuple(dict.fromkeys(one.resource for one in room.lacks)),
        is_inherent=is_lost,
    )


def _opening(state: State, waiting: Unplaced, pod: str) -> str:
    world = state.world
    if waiting.pinned is not None:
        return f"The {pod} for {world.nodes[waiting.pinned].name} does not fit"
    if not world.spares or is_passed_over(state, waiting.variant):
        return f"No node takes the {pod}"
    if all(state.node(node) for spares in world.spares for node in spares):
        return f"No node takes the {pod}, and the node pools are at their maximum"
    return f"No node takes the {pod}, nor would one that the autoscaler can add"


def _of_karpenter(state: State, variant: PodVariant) -> str:
    world = state.world
    if not world.fleet:
        return ""
    from podplan._analyses.narration.karpenter import why_none_is_bought
    from podplan._engine.actors.karpenter.rounds import outlook_of

    outlook = outlook_of(state)
    owners = {one.cls: daemon.name for daemon in world.daemon_sets for one in world.variants.of(daemon)}
    return why_none_is_bought(state.scheduler().cluster, outlook, variant.cls, owners)


def drain_cause(state: State, workload: Workload) -> Cause:
    assert state.draining is not None
    node = state.world.nodes[state.draining].name
    variant = next(iter(still_listed(state, workload)), None)
    if variant is None:
        if state.is_down(state.draining):
            return Cause(
                f"Its pods on {node} never finish terminating, as the node is down.", advice=helps.FOR_A_DEAD_NODE
            )
        variant = next(
            variant for variant, _, other, _ in state.pods(workload).each(RUNNING) if other == state.draining
        )
        blame = blame_spec(variant, ("nodeName" if variant.node_name else "tolerations",), "ignores the cordon")
        return Cause(
            f"{node} is never empty: each evicted pod is replaced by one that only {node} takes.",
            blame=(blame,),
            advice="Let the pods use another node, without nodeName or a toleration of the cordon.",
        )
    refused = refusal(state, variant, ready=state.draining in state.pods(workload).groups.get((variant, READY), ()))
    assert refused
    said, budgets = f"{refused.message} {refused.cause}".strip(), state.policies.budgets(variant)
    if len(budgets) > 1:
        blames = tuple(Blame(budget, ("spec", "selector"), "selects the pods") for budget in budgets)
        names = listed(one.name for one in budgets)
        sentence = f"Its pods on {node} cannot be evicted, as more than one PodDisruptionBudget selects them: {names}."
        return Cause(sentence, said, blames, advice="Narrow the selectors, so that one budget selects each pod.")
    budget, status = budgets[0], status_of(state, budgets[0])
    field = "maxUnavailable" if budget.spec.max_unavailable is not None else "minAvailable"
    needs = f"needs {status.desired_healthy} healthy, and has {status.current_healthy}"
    blame = Blame(budget, ("spec", field), needs if status.expected_pods else "cannot be worked out for these pods")
    guarded = [
        one
        for one in state.world.in_namespace[workload.namespace]
        if any(budget in state.policies.budgets(variant) for variant, _ in state.pods(one).groups)
    ]
    short = next((one for one in guarded if obstacles(state, one)), None)
    opening = f"Draining {node} never finishes: the PodDisruptionBudget {budget.name}"
    if status.expected_pods == 0 and (job := next((one for one in guarded if one.kind.finishes), None)):
        sentence = f"{opening} also selects the pods of {job.id}, even finished ones, and so allows no eviction."
        reason = f"Its {field} is measured against the replicas of every selected pod's owner, and a Job has none."
        blame = Blame(budget, ("spec", "selector"), "selects too much")
        return Cause(f"{sentence} {reason}", said, (blame,), advice="Select by a label that the Job's pods lack.")
    if short is None or status.desired_healthy >= status.expected_pods:
        counts = (
            f"it {needs}"
            if status.expected_pods
            else f"its {field} cannot be worked out without a controller that scales"
        )
        return Cause(
            f"{opening} allows no eviction, as {counts}.",
            said,
            (blame,),
            advice="Let the budget allow one eviction, or run more replicas than it needs."
            if status.expected_pods
            else "Give the budget a whole number as minAvailable.",
        )
    cause = stuck_cause(state, short, "replacement" if short is workload else f"pod of {short.name}")
    return cause._replace(
        sentence=f"{opening} waits for a pod that never becomes ready. {cause.sentence}",
        said=cause.said or said,
        blame=(blame, *cause.blame),
    )
