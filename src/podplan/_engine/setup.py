"""From the input to the world, the state at the start, and what is still to be deployed."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import json

from podplan._engine.actors.registry import steps_of
from podplan._engine.actors.user import DEPLOY, Action, Request
from podplan._engine.hook_needs import refusals_of_hooks
from podplan._engine.initial_state import InitialState, new_workload
from podplan._engine.reconciling import reconcile
from podplan._engine.release import Release
from podplan._engine.state.policies import Policies
from podplan._engine.state.state import State
from podplan._engine.state.variants import IDENTITY_LABELS, Variants
from podplan._engine.state.workload import Workload
from podplan._engine.state.world import World
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.cluster.pod_class import PodClasses
from podplan._kube.cluster.state import Cluster
from podplan._kube.controllers.node_autoscaler import queues
from podplan._kube.controllers.node_lifecycle import with_condition_taints
from podplan._kube.controllers.pod_autoscaler import autoscalers_of, within_bounds
from podplan._kube.controllers.templates import may_be_same_template
from podplan._kube.hooks import is_never_deployed
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import PodDisruptionBudget, Service
from podplan._kube.objects.workloads import Controller, pod_template
from podplan._kube.ownership import parent_id
from podplan._kube.scheduling.scheduler import Scheduler
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import counted


class Setup:
    """What an input means for the engine.

    With `for_check`, a CronJob's next run is no part of the deploy,
    and a node group grows only if its limits are stated.
    """

    def __init__(
        self, loaded: Loaded, *, together: bool = False, for_check: bool = False, later: Iterable[Object] = ()
    ) -> None:
        """`later` is what further steps will apply."""
        self.loaded = loaded
        self.together = together
        inventory = loaded.cluster + loaded.manifests
        self.objects = [
            with_condition_taints(obj) if isinstance(obj, Node) else obj
            for obj in inventory.objects
            if not (isinstance(obj, Pod | Controller) or is_never_deployed(obj))
        ]
        """What is neither a pod nor makes any."""
        self.admission = Admission(
            self.objects, loaded.version, not loaded.whole_cluster, loaded.runs_mesh, loaded.deleted
        )
        self.autoscalers = autoscalers_of(self.objects)
        later = (*later, *(obj for file in loaded.step_files.values() for obj in file.objects))
        self.world = _empty_world(loaded, inventory, self.objects, later)
        _add_node_groups(self.world, loaded, only_stated=for_check)
        self.initial = InitialState(self.world, self.admission)
        self._requests: list[Request] = []
        self.step_requests: list[Request] = []
        """What the steps that are judged with the deploy ask for."""
        self.later_runs: list[Request] = []
        """The next run of each CronJob, and of each hook of an upgrade."""
        self.left_out_hooks: list[Object] = []
        self.named: dict[Workload, None] = {}
        """The workloads that the user is asking about."""
        self.updated: dict[Workload, None] = {}
        """Those that get a new template while they run."""
        self.held_in_range: dict[Workload, str] = {}
        """Each with its autoscaler's kind."""
        self.woken: list[Workload] = []
        self.reset_by_omission: set[Workload] = set()
        """Those whose last manifest leaves out the `replicas` that the one before it had."""
        self.for_check = for_check
        self.world.variants.refusals = refusals_of_hooks(loaded)
        self.world.variants.may_add_volume = loaded.may_add_volume
        self._discover()
        if for_check:
            self._wake()
        is_upgrade = any(one.workload in self.world.base for one in self._requests)
        self.release = Release(self._requests, is_upgrade=is_upgrade)
        self.later_runs += self.release.upgrade_hooks
        waits_for_nodes = bool(loaded.karpenter) or any(pool.min == 0 < pool.max for pool in loaded.pools)
        reorders = for_check and waits_for_nodes and not together
        self.early_daemons = self.release.put_daemons_first(loaded.added) if reorders else []
        """The DaemonSets that are deployed ahead of their turn, since one apply takes less time than a new node."""
        self.first_policies = Policies(self.objects, self.world.cluster.storage)
        reconcile(self.world, loaded)
        if for_check:
            self.initial.start_daemons(self.first_policies, {one.workload for one in self._requests})

    @property
    def specs(self) -> list[Request]:
        """What is deployed, in order."""
        return self.release.requests + self.step_requests

    def script(self) -> list[Action]:
        """For a check, it goes on past a hook that hangs, so that the other workloads get their verdicts."""
        actions = self.release.together(DEPLOY) if self.together else self.release.in_order(DEPLOY)
        return actions if self.for_check else self.release.waiting(actions, self.world.inventory)

    def start(self) -> State:
        """Ask only once every workload and node has been added."""
        state = State(self.world, self.first_policies)
        state.active = {one: None for one in self.world.base if any(steps_of(state, one))}
        return state

    def define(self, obj: Controller | Pod) -> Request:
        """What applying the object asks for, given what has been applied before."""
        workload = self.world.workloads.get(obj.id)
        replicas = obj.replicas
        self.reset_by_omission -= {workload}
        if workload is None:
            workload = new_workload(obj)
            self.world.add_workload(workload)
        elif replicas is None and not workload.owner.metadata.uid and workload.owner.replicas is not None:
            replicas = 1  # Applying removes the field, and the default comes back.
            self.reset_by_omission.add(workload)
        before = workload.latest
        digest = self.world.inventory.source
        revision = next(
            (
                earlier
                for earlier in reversed(workload.revisions)
                if (earlier.written and digest(earlier.owner).template_digest == digest(obj).template_digest)
                or obj.is_immutable
            ),
            None,
        )
        if revision is None:
            revision = workload.revise(obj, self.admission)
            revision.written = True
        if before and revision is not before and workload.kind.rolls:
            self.updated[workload] = None
        if replicas is not None or before is None:
            replicas = self.within_range(workload, 1 if replicas is None else replicas)
        workload.owner, workload.latest = obj, revision
        workload.replicas = workload.replicas if replicas is None else replicas
        # Two manifests can be compared in full, but podplan knows only a part of a template that runs.
        may_be_unchanged = bool(
            before
            and not before.written
            and before.template
            and revision.template
            and workload.kind.rolls
            and may_be_same_template(before.template, revision.template)
        )
        return Request(obj, revision, replicas, "updated" if before else "created", may_be_unchanged=may_be_unchanged)

    def restart(self, workload: Workload) -> Request:
        """A new revision of the same template. The workload's `latest` stays as it is."""
        assert workload.latest
        revision = workload.revise(workload.owner, self.admission, workload.latest.template)
        return Request(workload.owner, revision, None, "restarted")

    def scale(self, workload: Workload, replicas: int) -> Request:
        assert workload.latest
        verb = f"scaled to {counted(replicas, 'replica')}"
        return Request(workload.owner, workload.latest, replicas, verb, keeps_revision=True)

    def run(self, workload: Workload) -> Request:
        """Another run of a workload that finishes."""
        assert workload.latest
        return Request(workload.owner, workload.latest, workload.replicas, "run")

    def is_scheduled_here(self, workload: Workload) -> bool:
        return not self.world.other_scheduler(workload)

    def modelled(self, workloads: Iterable[Workload]) -> list[Workload]:
        """Those of which a verdict can be given."""
        left_out = {entry.object for entry in self.loaded.not_checked}
        # The ReplicaSets of a custom resource say all that there is to know about its pods as they are.
        return [
            one
            for one in workloads
            if self.is_scheduled_here(one) and (one.id if isinstance(one.owner, Pod) else one.owner.id) not in left_out
        ]

    def within_range(self, workload: Workload, replicas: int) -> int:
        """The size to which the workload's autoscaler, if it has one, brings that many replicas."""
        autoscaler = self.autoscalers.get(workload.id)
        if autoscaler is None or not workload.scalable:
            return replicas
        held = within_bounds(autoscaler, replicas)
        if held != replicas:
            self.held_in_range[workload] = autoscaler.kind
        return held

    def _wake(self) -> None:
        """A workload that idles at zero has nothing to check, so the deploy gives it its autoscaler's minimum."""
        for workload in self.named:
            autoscaler = self.autoscalers.get(workload.id)
            if workload.scalable and not workload.replicas and autoscaler and autoscaler.wakes and autoscaler.least:
                size = workload.replicas = autoscaler.least
                self.woken.append(workload)
                own = [index for index, one in enumerate(self._requests) if one.workload is workload]
                for index in own:
                    self._requests[index] = replace(self._requests[index], replicas=size)
                if not own:
                    self._deploy(self.scale(workload, size))

    def _discover(self) -> None:
        loaded, world, ownership = self.loaded, self.world, self.loaded.ownership
        unclaimed = dict(ownership.children)
        in_cluster = set(map(id, loaded.cluster.objects))
        has_manifests = any(isinstance(obj, Controller) or _is_unplaced(obj) for obj in loaded.manifests.objects)

        def is_asked_about(obj: Object) -> bool:
            return id(obj) not in in_cluster or (not has_manifests and loaded.namespace in (None, obj.namespace))

        for obj in world.inventory.objects:
            if isinstance(obj, Pod) and obj.is_finished and (parent_id(obj) or "").startswith("Job/"):
                world.finished_jobs[obj.namespace].append(obj)
            if not isinstance(obj, Controller | Pod) or ownership.owner_of(obj):
                continue
            if is_never_deployed(obj):
                self.left_out_hooks.append(obj)
                continue
            from_cluster = id(obj) in in_cluster
            children = unclaimed.pop(obj.id, [])
            if obj.id not in world.workloads:
                if isinstance(obj, Pod) and (from_cluster or obj.metadata.uid or obj.spec.node_name):
                    if obj.is_finished:
                        continue
                    self.initial.add_pod(obj)
                elif isinstance(obj, Controller) and (from_cluster or children):
                    self.initial.add_controller(obj, children)
            is_running = obj.id in world.workloads and world.workloads[obj.id].owner is obj
            replaces_pods = not (from_cluster or obj.metadata.uid) and any(id(one) in in_cluster for one in children)
            if not is_running or replaces_pods:
                self._deploy(self.define(obj))
            elif obj.recurs:
                self.later_runs.append(self.run(world.workloads[obj.id]))
            if is_asked_about(obj):
                self.named[world.workloads[obj.id]] = None
        for owner, children in unclaimed.items():
            workload = self.initial.add_orphans(owner, children)
            if workload and workload.kind.replaces_pods and is_asked_about(children[0]):
                self.named[workload] = None

    def _deploy(self, request: Request) -> None:
        if self.is_scheduled_here(request.workload):
            (self.later_runs if self.for_check and request.owner.recurs else self._requests).append(request)


def _is_unplaced(obj: Object) -> bool:
    return isinstance(obj, Pod) and not obj.spec.node_name


def _empty_world(loaded: Loaded, inventory: Inventory, settings: list[Object], later: Iterable[Object]) -> World:
    cluster = Cluster(
        settings,
        loaded.version,
        assume_missing=not loaded.whole_cluster,
        provisioning=True,
        deleted=loaded.deleted,
        supplied_devices=loaded.supplied_devices,
    )
    policy = loaded.descheduler.policy if loaded.descheduler else None
    selectors = json.encode([*_selecting_parts((*inventory.objects, *later)), policy and policy.pod_selectors])
    variants = Variants(
        cluster,
        PodClasses(version=loaded.version),
        inventory,
        identity_matters=any(key.encode() in selectors for key in IDENTITY_LABELS),
    )
    world = World(inventory, cluster, Scheduler(cluster, loaded.scheduler_config), variants)
    world.descheduler = policy
    if loaded.karpenter:
        from podplan._engine.state.fleet import Fleet

        world.fleet = Fleet(loaded.karpenter, world.add_absent_node, cluster.node_index.indices)
    return world


def _add_node_groups(world: World, loaded: Loaded, *, only_stated: bool) -> None:
    for group in (*(pool.group() for pool in loaded.pools), *loaded.node_groups):
        world.node_groups |= dict.fromkeys((*group.nodes, *(node.name for node in group.spares)), group)
        if group.is_stated or not only_stated:
            absent = [node for node in group.spares if node.name not in world.cluster.node_index.indices]
            indices = {node.name: world.add_absent_node(node) for node in absent}
            world.spares += ([indices[node.name] for node in queue] for queue in queues(absent))


def _selecting_parts(objects: Iterable[Object]) -> Iterator[object]:
    for obj in objects:
        if isinstance(obj, Service | PodDisruptionBudget):
            yield obj.spec.selector
        elif isinstance(obj, Controller | Pod):
            spec = pod_template(obj).spec
            yield from (spec.topology_spread_constraints, spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity)
