"""What a run takes for granted, and what it leaves out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations

from podplan._analyses.narration.autoscalers import about_autoscalers
from podplan._engine.actors.registry import ACTORS
from podplan._engine.reductions.headroom import Headroom
from podplan._engine.reductions.relations import Relations
from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._engine.workloads.registry import controller_of
from podplan._kube.controllers.attachment import attaches_to_one_node
from podplan._kube.objects.pod import Pod
from podplan._results import NotChecked
from podplan._sources.manifests.unmodelled import MAKES_PODS
from podplan._wording import listed

_PAIRS_TRIED = 20_000


def assumptions(setup: Setup) -> tuple[str, ...]:
    found = (*setup.loaded.assumptions, *_about_workloads(setup), *_about_storage(setup), *_about_order(setup))
    found += tuple(_about_unplaced_pods(setup))
    return tuple(dict.fromkeys((*found, *setup.admission.assumptions, *setup.world.reported.assumptions)))


def not_checked(setup: Setup) -> tuple[NotChecked, ...]:
    return tuple(dict.fromkeys((*setup.loaded.not_checked, *_left_out(setup))))


def _about_workloads(setup: Setup) -> Iterator[str]:
    yield from about_autoscalers(setup)
    named = list(setup.named)
    own: defaultdict[str | None, list[Workload]] = defaultdict(list)
    for workload in (*named, *(one for one in setup.world.base if not one.kind.rolls)):
        own[controller_of(workload).assumption()].append(workload)
    groups: list[tuple[Iterable[Workload], str]] = [
        *((workloads, sentence) for sentence, workloads in own.items() if sentence),
        (setup.initial.crashing, "The pods of {} that are crashing go on doing so, and pods that replace them start."),
        (setup.initial.unready, "The pods of {} that are not ready become ready."),
        (
            (one for one in named if one.injected),
            "New pods of {} get the containers and rules that admission added to those that run.",
        ),
    ]
    for workloads, sentence in groups:
        if ids := list(dict.fromkeys(workload.id for workload in workloads)):
            yield sentence.format(listed(ids))
    if setup.for_check and len(setup.autoscalers.keys() & setup.world.workloads.keys()) > (
        len(setup.world.workloads) == 1
    ):
        yield "A workload is judged at every size that its autoscaler allows, while the others keep their size."
    if setup.left_out_hooks:
        yield f"Helm runs {listed(one.id for one in setup.left_out_hooks)} in no install or upgrade."
    yield from (sentence for actor in ACTORS for sentence in actor.assumptions(setup.world))


def _about_unplaced_pods(setup: Setup) -> Iterator[str]:
    """They could take room from any workload, so a premise would leave no verdict standing."""
    written = [one for one in setup.named if one.latest and one.latest.written]
    ids = [one.id for one in written if not setup.is_scheduled_here(one)]
    ids += (one.object for one in setup.loaded.manifests.not_checked if one.why.startswith(MAKES_PODS))
    if ids and any(map(setup.is_scheduled_here, setup.named)):
        yield (
            f"New pods of {listed(dict.fromkeys(ids))} are not placed, and are assumed to leave the others their room. "
            "A Deployment with the same requests can stand in for them."
        )


def _about_storage(setup: Setup) -> Iterator[str]:
    storage, variants = setup.world.cluster.storage, setup.world.variants
    unbound: dict[str, None] = {}
    at_once: dict[str, None] = {}
    shares: dict[str, None] = {}
    classes: dict[str, None] = {}
    for workload in setup.named:
        for variant in variants.examples(workload.latest) if workload.latest else ():
            for claim in (storage.claims[use.claim] for use in variant.cls.claims if use.claim in storage.claims):
                if not claim.spec.volume_name and not storage.unclaimed(name := storage.class_name(claim)):
                    disks = at_once if name in storage.classes and not storage.classes[name].binds_late else unbound
                    (disks if attaches_to_one_node(claim, None, {}) else shares)[workload.id] = None
                    if name and name not in storage.classes:
                        classes[name] = None
    if setup.loaded.whole_cluster:
        return
    yield from (f"The StorageClass {name} is not in the input, and is assumed to exist." for name in classes)
    if unbound:
        yield f"Each claim of {listed(unbound)} that has no volume gets a disk in the zone of its first pod."
    if at_once:
        yield f"Each claim of {listed(at_once)} that binds at once gets a disk in any zone that its class allows."
    if shares:
        yield f"Each many-node claim of {listed(shares)} that has no volume gets a share that every node can use."


def _about_order(setup: Setup) -> Iterator[str]:
    deployed = list(dict.fromkeys(spec.workload for spec in setup.specs))
    if setup.together or setup.for_check or len(deployed) < 2:
        return
    if len(deployed) ** 2 > _PAIRS_TRIED or _bear_on_each_other(setup, deployed):
        yield (
            "The workloads bear on each other, and are deployed in input order "
            f"({listed((one.name for one in deployed), 6)}), each settling before the next. "
            "--together tries every order."
        )


def _bear_on_each_other(setup: Setup, workloads: list[Workload]) -> bool:
    relations = Relations(setup.world)
    return any(
        relations.between(one, other) or relations.share_policy(one, other, setup.first_policies)
        for one, other in permutations(workloads, 2)
    ) or not Headroom(setup.start(), workloads).is_roomy(workloads)


def _left_out(setup: Setup) -> Iterator[NotChecked]:
    world = setup.world
    for workload in setup.named:
        assert workload.latest
        variant = world.variants.examples(workload.latest)[0]
        if (scheduler := world.other_scheduler(workload)) and not (
            isinstance(workload.owner, Pod) and workload.owner.spec.node_name
        ):
            yield NotChecked(object=workload.id, why=f"its pods are placed by another scheduler, {scheduler}")
        for use in variant.cls.claims:
            if (
                use.volume.persistent_volume_claim
                and use.claim not in world.cluster.storage.claims
                and not setup.loaded.whole_cluster
                and f"PersistentVolumeClaim/{use.claim}" not in setup.loaded.deleted
            ):
                why = f"its claim {use.claim} is not in the input, so waits for a ReadWriteOnce disk are missed"
                yield NotChecked(object=workload.id, why=why)
    for pod in setup.initial.misplaced:
        yield NotChecked(object=pod.id, why=f"its node, {pod.spec.node_name}, is not in the input")
