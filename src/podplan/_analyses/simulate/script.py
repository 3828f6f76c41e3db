"""Reads the steps of `--do`."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence

from podplan._analyses.names import NotFound, matching_ids, no_such, workload_id
from podplan._analyses.simulate.pools import Pools
from podplan._engine.actors.consolidation import Consolidate
from podplan._engine.actors.descheduler import Deschedule
from podplan._engine.actors.meanwhile import Meanwhile
from podplan._engine.actors.node_changes import Remove, Uncordon
from podplan._engine.actors.pool_resize import Resize
from podplan._engine.actors.scale_down import scale_down_assumptions, told_apart
from podplan._engine.actors.user import (
    DEPLOY,
    MEANWHILE,
    Action,
    Apply,
    Drain,
    Put,
    Request,
    Scale,
    ScalePart,
    TakeDown,
    UpgradeNodes,
)
from podplan._engine.release import Release
from podplan._engine.setup import Setup
from podplan._engine.state.policies import Policies
from podplan._engine.state.workload import Workload
from podplan._errors import InputError, Problem
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.cluster.storage import claim_key
from podplan._kube.controllers.pod_autoscaler import autoscalers_of
from podplan._kube.hooks import is_never_deployed
from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller
from podplan._sources.load import update_reader
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.limits import MAX_NODES, MAX_REPLICAS
from podplan._sources.options import InputOptions
from podplan._wording import listed, zone_title

_USAGE = {
    "restart": "restart ID",
    "scale": "scale ID N",
    "run": "run ID",
    "apply": "apply FILE",
    "deschedule": "deschedule",
    "drain": "drain NODE",
    "uncordon": "uncordon NODE",
    "remove": "remove NODE",
    "node-down": "node-down NODE",
    "zone-down": "zone-down ZONE",
    "resize": "resize POOL N",
    "upgrade": "upgrade [surge] [POOL]",
    "consolidate": "consolidate",
}


class _BadStep(Exception):
    pass


def files_to_apply(steps: Sequence[str], read: Callable[[str], Inventory]) -> dict[str, Inventory]:
    parts = (step.split(f" {MEANWHILE} ")[0].strip().partition(" ") for step in steps)
    return {path.strip(): read(path.strip()) for verb, _, path in parts if verb == "apply" and path.strip()}


def with_steps(environments: Sequence[Loaded], steps: Sequence[str], options: InputOptions) -> list[Loaded]:
    """The environments, each to be judged as the steps leave it."""
    return [
        dataclasses.replace(one, steps=tuple(steps), step_files=files_to_apply(steps, update_reader(options, one)))
        for one in environments
    ]


class Script:
    """The deploy, and then the steps."""

    def __init__(self, setup: Setup, steps: Sequence[str], files: Mapping[str, Inventory]) -> None:
        self._setup = setup
        self._world = setup.world
        self._files = files
        self.actions: list[Action] = setup.script()
        self.steps: list[list[Action]] = []
        """The actions of each step."""
        self._pools = Pools(setup)
        self.named_nodes: set[int] = set()
        self.named_zones: set[str] = set()
        self.relabels_nodes = False
        self.deschedules = False
        problems = []
        for step in steps:
            try:
                first, *others = (part.strip() for part in step.split(f" {MEANWHILE} "))
                count = len(self.actions)
                self._add(" ".join(first.split()), *first.partition(" ")[::2])
                if others:
                    self._interject(others, since=0 if first == DEPLOY else count)
                self.steps.append(self.actions[count:])
            except (_BadStep, NotFound) as error:
                problems.append(Problem(None, None, f"--do {step!r}", str(error)))
        if problems:
            raise InputError(problems)

    def _add(self, stage: str, verb: str, rest: str) -> None:
        match verb, rest.split():
            case "deploy", [] if all(one.stage == DEPLOY for one in self.actions):
                pass
            case "run", [name]:
                self.actions.append(self._run(stage, self._workload(name)))
            case "restart", [name]:
                self.actions.append(Apply(stage, (self._restart(self._workload(name)),)))
            case "scale", [name, count]:
                self.actions += self._scale(stage, name, count)
            case "apply", [_, *_]:
                self._apply(stage, self._files[rest.strip()])
            case "deschedule", [] if self._world.descheduler:
                self.actions.append(Deschedule(stage))
                self.deschedules = True
            case "deschedule", []:
                raise _BadStep("the input has no DeschedulerPolicy; give --descheduler-policy FILE")
            case "drain", [name]:
                self.actions.append(Drain(stage, self._node(name)))
            case "uncordon", [name]:
                self.actions.append(Uncordon(stage, self._node(name)))
            case "remove", [name]:
                self.actions.append(Remove(stage, self._node(name)))
            case "node-down", [name]:
                self.actions.append(TakeDown(stage, name, (self._node(name),)))
            case "zone-down", [name]:
                self.actions.append(TakeDown(stage, zone_title(name), self._zone(name), name))
            case "resize", [name, count]:
                self.actions.append(self._resize(stage, name, count))
            case "upgrade", ["surge", *names] if len(names) < 2:
                self.actions.append(self._upgrade(stage, "".join(names), surge=True))
            case "upgrade", [*names] if len(names) < 2:
                self.actions.append(self._upgrade(stage, "".join(names), surge=False))
            case "consolidate", []:
                self.actions.append(Consolidate(stage))
                self.named_nodes |= told_apart(self._world)
                self._world.reported.assumptions |= dict.fromkeys(scale_down_assumptions(self._world))
            case _ if verb in _USAGE:
                raise _BadStep(f"write it as: {_USAGE[verb]}")
            case _:
                raise _BadStep(f"no such step; the steps are {listed(_USAGE.values(), len(_USAGE))}")

    def _interject(self, steps: list[str], since: int) -> None:
        """Lets the last action be interrupted by the steps, which only scale or run a workload."""
        main, self.actions = self.actions, []
        for step in steps:
            self._add(" ".join(step.split()), *step.partition(" ")[::2])
        others, self.actions = [one for one in self.actions if isinstance(one, Scale)], main
        if len(others) < len(steps) or len(main) == since:
            raise _BadStep(f"only scale and run can come after {MEANWHILE}, and something must be going on")
        main[-1] = dataclasses.replace(main[-1], meanwhile=Meanwhile(tuple(others)))

    def _run(self, stage: str, workload: Workload) -> Action:
        if not workload.kind.finishes:
            raise _BadStep("only a Job, a CronJob or a hook can be run")
        return Scale(stage, self._setup.run(workload))

    def _restart(self, workload: Workload) -> Request:
        if not workload.kind.rolls:
            raise _BadStep("only a Deployment, a StatefulSet, a DaemonSet or a Rollout can be restarted")
        spec = self._setup.restart(workload)
        workload.latest = spec.revision
        return spec

    def _scale(self, stage: str, name: str, count: str) -> list[Action]:
        """An autoscaler then brings the workload back within its range."""
        workload = self._workload(name)
        if isinstance(workload.owner, Pod) or not workload.scalable:
            raise _BadStep(f"a {workload.owner.kind} cannot be scaled")
        replicas = _number(count, MAX_REPLICAS, "replicas")
        parts = {one.owner.id: one for one in workload.revisions if one.owner.id != workload.id}
        if not matching_ids(name, [workload.id]) and (named := matching_ids(name, parts)):
            return [ScalePart(stage, parts[named[0]], replicas)]
        sizes = dict.fromkeys((replicas, self._setup.within_range(workload, replicas)))
        workload.replicas = max(workload.replicas, *sizes)
        return [Scale(stage, self._setup.scale(workload, size)) for size in sizes]

    def _apply(self, stage: str, inventory: Inventory) -> None:
        setup = self._setup
        self._world.inventory = self._world.variants.inventory = self._world.inventory + inventory
        current = {obj.id: obj for obj in setup.objects}
        changes: list[tuple[Object | None, Object]] = [
            (current.get(obj.id), obj)
            for obj in inventory.objects
            if not isinstance(obj, Controller | Pod) and current.get(obj.id) != obj
        ]
        if changes:
            setup.autoscalers = autoscalers_of((*setup.objects, *(obj for _, obj in changes)))
            setup.objects = list((current | {after.id: after for _, after in changes}).values())
            loaded = setup.loaded
            setup.admission = Admission(setup.objects, loaded.version, not loaded.whole_cluster, loaded.runs_mesh)
            for _, obj in changes:
                self._make_room_for(obj)
            self.actions.append(Put(stage, tuple(changes), Policies(setup.objects, self._world.cluster.storage)))
        specs = [
            setup.define(obj)
            for obj in inventory.objects
            if isinstance(obj, Controller | Pod) and not is_never_deployed(obj)
        ]
        setup.named |= dict.fromkeys(spec.workload for spec in specs)
        is_upgrade = any(len(spec.workload.revisions) > 1 for spec in specs)
        release = Release([spec for spec in specs if setup.is_scheduled_here(spec.workload)], is_upgrade=is_upgrade)
        self.actions += release.together(stage) if setup.together else release.in_order(stage)

    def _make_room_for(self, obj: Object) -> None:
        if isinstance(obj, Node):
            self.relabels_nodes = True
            if obj.name not in self._world.cluster.node_index.indices:
                self._world.add_absent_node(obj)
        elif isinstance(obj, PersistentVolumeClaim):
            self._world.variants.later_claims[claim_key(obj)] = obj

    def _workload(self, name: str) -> Workload:
        workload = self._world.workloads[workload_id(name, self._world.workloads, self._setup.loaded.ownership)]
        if not self._setup.is_scheduled_here(workload):
            raise _BadStep(f"{workload.id} names another scheduler, so its pods cannot be placed")
        self._setup.named[workload] = None
        return workload

    def _node(self, name: str) -> int:
        indices = self._world.cluster.node_index.indices
        name = name.removeprefix("node/")
        if self._world.fleet:
            self._world.fleet.make_room_for(name, MAX_NODES)
        if name not in indices:
            raise no_such("node", name, indices)
        self.named_nodes.add(indices[name])
        return indices[name]

    def _zone(self, name: str) -> tuple[int, ...]:
        nodes = tuple(index for index, node in enumerate(self._world.nodes) if node.zone == name)
        if not nodes:
            raise no_such("zone", name, dict.fromkeys(node.zone for node in self._world.nodes if node.zone))
        self.named_zones.add(name)
        return nodes

    def _upgrade(self, stage: str, name: str, *, surge: bool) -> Action:
        pool = self._pools.named(name) if name else None
        if pool and len(pool.nodes) < len(self._world.nodes):
            self.named_nodes |= pool.nodes
        return UpgradeNodes(stage, self._pools.twins(pool) if surge else {}, pool)

    def _resize(self, stage: str, name: str, count: str) -> Action:
        size = _number(count, MAX_NODES, "nodes")
        pool, is_described = self._pools.with_room(name, size), self._pools.is_described(name)
        # Unless something else changes the nodes, a described pool keeps its first ones, which stay interchangeable.
        is_plain = all(isinstance(one, Apply | Scale) for one in self.actions) and not self._world.can_grow
        kept = min(size, len(pool.nodes - self._world.absent)) if is_described and is_plain else 0
        self.named_nodes.update(sorted(pool.nodes)[kept:])
        which = "the last" if is_described else "any"
        note = (
            f"'{stage}' keeps the zones even, whatever the pool's limits. It adds a node to the emptiest zone, and "
            f"removes {which} node of a fullest one."
        )
        self._world.reported.assumptions[note] = None
        return Resize(stage, pool, size, removes_any=not is_described)


def _number(text: str, most: int, of_what: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text) <= most):
        raise _BadStep(f"the number of {of_what} must be a whole number from 0 to {most:,}")
    return int(text)
