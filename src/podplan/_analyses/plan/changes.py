"""What differs between the base and the change, in one environment, among the objects that podplan models."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from podplan._analyses.plan.details import (
    Difference,
    as_setting,
    container_count,
    differences,
    in_words,
    modelled_differences,
)
from podplan._analyses.plan.noise import NAME, Noise, share_a_template
from podplan._kube.apiserver.immutable import update_faults
from podplan._kube.hooks import hook_of, is_never_deployed
from podplan._kube.objects.meta import FieldPath, Object, field_name
from podplan._kube.objects.operated import OperatedSet
from podplan._kube.objects.pod import Pod, WorkloadObject
from podplan._kube.objects.policy import PriorityClass
from podplan._kube.objects.raw import value_at, without_nulls
from podplan._kube.objects.requests import summed_quantities
from podplan._kube.objects.storage import PersistentVolumeClaim, StorageClass
from podplan._kube.objects.workloads import Controller
from podplan._results import Action
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import counted, listed

_CLEARED_BY_AN_APPLY = ("minAvailable", "maxUnavailable")
_WITH_IMMUTABLE_FIELDS = (Controller, Pod, StorageClass, PriorityClass, PersistentVolumeClaim)


@dataclass(frozen=True)
class Changed:
    old: Object | None
    new: Object | None
    modelled: list[Difference] = field(default_factory=list)
    unmodelled: tuple[str, ...] = ()
    """The other fields of the pod template that differ. They start a rollout, too."""

    @property
    def versions(self) -> list[Object]:
        return [one for one in (self.old, self.new) if one]

    @property
    def id(self) -> str:
        return self.versions[-1].id

    @property
    def is_workload(self) -> bool:
        return isinstance(self.versions[0], WorkloadObject)

    @property
    def action(self) -> Action:
        return "add" if self.old is None else "remove" if self.new is None else "change"

    @property
    def is_restart(self) -> bool:
        """Whether the new pods differ from the old in nothing that a hard rule or a policy reads."""
        return self.is_workload and self.action == "change" and all(one.path[-1] == "image" for one in self.modelled)

    @property
    def has_new_template(self) -> bool:
        return bool(self.unmodelled) or any("template" in one.path[:2] for one in self.modelled)

    @cached_property
    def immutable(self) -> list[FieldPath]:
        """The changed fields for which the API server refuses the update. Helm deletes a hook before it runs again."""
        old, new = self.old, self.new
        if old is None or not isinstance(new, _WITH_IMMUTABLE_FIELDS) or hook_of(new) or old.id != new.id:
            return []
        if isinstance(new, OperatedSet):
            return []  # What is applied is the operator's resource.
        was, now = msgspec.to_builtins(old), msgspec.to_builtins(new)
        if isinstance(new, PersistentVolumeClaim):
            # The claim is bound by now, so it may grow, and it keeps what the server has filled in.
            was["status"] = {"phase": "Bound"}
            was["spec"] = without_nulls(was["spec"] | {"volumeName": was["spec"]["volumeName"] or None})
            now["spec"] = without_nulls(now["spec"])
            now["spec"] = was["spec"] | {key: value for key, value in now["spec"].items() if value}
        paths = [fault.path for fault in update_faults(new.kind, was, now)]
        paths = [path for path in paths if any(_overlap(path, one.path) for one in self.modelled)]
        if not paths and isinstance(new, Controller) and new.is_immutable and self.unmodelled:
            return [new.template_path]
        return paths

    def details(self) -> tuple[str, ...]:
        if self.new is None:
            return ()
        if self.old is None:
            return tuple(_summary(self.new))
        containers = max(map(container_count, self.versions))
        said = [in_words(one, containers=containers) for one in self.modelled]
        if self.unmodelled:
            said.append(f"pod template: {listed(self.unmodelled)} changed")
        said += (f"{field_name(path)} is immutable, so the API server refuses this update" for path in self.immutable)
        return tuple(said)


def latest(inventory: Inventory) -> dict[str, Object]:
    """The last version of each object that is deployed."""
    return {obj.id: obj for obj in inventory.objects if not is_never_deployed(obj)}


def changed_objects(base: Inventory, head: Inventory, noise: Noise) -> tuple[list[Changed], dict[str, str]]:
    """Also gives the base's id of each object whose name is random."""
    old, new = latest(base), latest(head)
    removed = {name: obj for name, obj in old.items() if name not in new}
    changes, former = [], {}
    for name, obj in new.items():
        before = old.get(name) or next(
            (one for one in removed.values() if _is_renamed(one, base, obj, head, noise)), None
        )
        if before is None:
            changes.append(Changed(None, obj))
            continue
        if removed.pop(before.id, None):
            former[name] = before.id
        if change := _change(before, base, obj, head, noise):
            changes.append(change)
    return [*changes, *(Changed(obj, None) for obj in removed.values())], former


def changed_from_running(cluster: Inventory, remade: tuple[Object, ...], head: Inventory) -> list[Changed]:
    """Of a running object only the modelled fields are known. Applying removes nothing, and keeps unset replicas."""
    running = {obj.id: obj for obj in (*cluster.objects, *remade)}
    changes = []
    for name, obj in latest(head).items():
        found = modelled_differences(running[name], obj) if name in running else None
        kept = [one for one in found or () if not _is_left_to_the_server(one)]
        if found is None or kept:
            changes.append(Changed(running.get(name), obj, kept))
    return changes


def _is_left_to_the_server(difference: Difference) -> bool:
    is_of_the_template = difference.path[:2] == ("spec", "template") and "metadata" not in difference.path
    return difference.new in (None, "") and not is_of_the_template and difference.path[-1] not in _CLEARED_BY_AN_APPLY


def _is_renamed(old: Object, base: Inventory, new: Object, head: Inventory, noise: Noise) -> bool:
    if (old.kind, old.namespace) != (new.kind, new.namespace):
        return False
    return share_a_template(base.source(old), head.source(new)) and NAME in noise.fields_of(base.source(old))


def _change(old: Object, base: Inventory, new: Object, head: Inventory, noise: Noise) -> Changed | None:
    modelled = modelled_differences(old, new)
    other: list[FieldPath] = []
    if isinstance(new, Controller):
        path = new.template_path
        was, now = (
            without_nulls(value_at(one.holder_of(path).raw, path)) for one in (base.source(old), head.source(new))
        )
        other = [one.path for one in differences(was, now, path) if one.old or one.new or _is_switched(one)]
    if not (modelled or other):
        return None
    random = noise.fields_of(base.source(old))
    modelled = [one for one in modelled if one.path not in random]
    other = [path for path in other if path not in random and not any(_overlap(path, one.path) for one in modelled)]
    return Changed(old, new, modelled, tuple(dict.fromkeys(map(_outline, other)))) if modelled or other else None


def _is_switched(difference: Difference) -> bool:
    """Unlike an empty map or list, `false` and 0 may differ from a field's default."""
    return isinstance(difference.old, int) or isinstance(difference.new, int)


def _overlap(one: FieldPath, other: FieldPath) -> bool:
    return all(step == same for step, same in zip(one, other, strict=False))


def _outline(path: FieldPath) -> str:
    """The field of the pod or of its container that holds the difference, such as `env`."""
    steps = [str(step) for step in path[path.index("template") + 2 :]] or [str(path[-1])]
    return steps[2] if steps[0] in ("containers", "initContainers") and steps[2:] else steps[0]


def _summary(obj: Object) -> Iterator[str]:
    """What a reviewer needs to know of an added object."""
    if not isinstance(obj, Controller | Pod):
        yield from map(as_setting, modelled_differences(type(obj)(metadata=obj.metadata), obj))
        return
    spec = obj.template.spec if isinstance(obj, Controller) else obj.spec
    size = "a pod on each node" if obj.per_node else counted(1 if obj.replicas is None else obj.replicas, "replica")
    asked = summed_quantities(spec, lambda container: container.resources.limits | container.resources.requests)
    yield ", ".join([size, *(f"requests.{name} {amount}" for name, amount in asked.items())])
