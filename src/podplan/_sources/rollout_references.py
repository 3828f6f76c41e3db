"""Gives each Rollout that has a `workloadRef` the template of the workload that it names."""

from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from podplan._kube.objects.meta import Object
from podplan._kube.objects.rollout import Rollout
from podplan._kube.objects.workloads import Controller
from podplan._results import NotChecked
from podplan._sources.manifests.inventory import Inventory


def with_borrowed_templates(inventory: Inventory, earlier: Inventory | None = None) -> Inventory:
    """`earlier` is what runs already, or was applied before. A Rollout that cannot be modelled is left out."""
    earlier = earlier or Inventory()
    rollouts = [obj for part in (earlier, inventory) for obj in part.objects if type(obj) is Rollout]
    if not any(one.template_lender or _refusal(one) for one in rollouts):
        return inventory
    return _Lending(inventory, earlier).finished()


def _refusal(rollout: Rollout) -> str | None:
    """Why the controller leaves a stored Rollout alone."""
    said = next((one for one in rollout.status.conditions if (one.type, one.status) == ("InvalidSpec", "True")), None)
    return f"its controller refuses it: {said.message or said.reason}" if said else None


class _Lending:
    def __init__(self, inventory: Inventory, earlier: Inventory) -> None:
        self._inventory, self._all = inventory, earlier + inventory
        self._earlier = {obj.id: obj for obj in earlier.of(Controller)}
        self._versions: defaultdict[str, list[Controller]] = defaultdict(list)
        for obj in inventory.of(Controller):
            self._versions[obj.id].append(obj)
        self._origins, self._details = dict(inventory.origins), dict(inventory.details)
        self._not_checked, self._skipped = list(inventory.not_checked), list(inventory.skipped)
        self._stand_ins: dict[int, list[Object]] = {}
        self._updates: list[Object] = []

    def finished(self) -> Inventory:
        for name, obj in self._earlier.items():
            if isinstance(obj, Rollout) and name not in self._versions:
                lenders = self._versions.get(obj.template_lender or "", ())
                self._updates += (self._borrowing(_as_an_update(obj), one) for one in lenders)
        for versions in self._versions.values():
            self._lend_to([one for one in versions if isinstance(one, Rollout)])
        objects = (new for obj in self._inventory.objects for new in self._stand_ins.get(id(obj), (obj,)))
        return replace(
            self._inventory,
            objects=(*objects, *self._updates),
            origins=self._origins,
            details=self._details,
            skipped=tuple(self._skipped),
            not_checked=tuple(dict.fromkeys(self._not_checked)),
        )

    def _lend_to(self, versions: list[Rollout]) -> None:
        """The last version goes with the lender's last, and so on back. A lender's new template is an update."""
        for index, rollout in enumerate(versions):
            name = rollout.template_lender
            lenders = self._versions.get(name or "") or ([self._earlier[name]] if name in self._earlier else [])
            if why := _refusal(rollout) or (name and not lenders and f"its template, in {name}, could not be read"):
                self._stand_ins[id(rollout)] = []
                self._skipped.append(self._all.source(rollout))
                self._not_checked.append(NotChecked(object=rollout.id, why=why))
            elif lenders:
                last = max(0, len(lenders) - len(versions) + index)
                self._stand_ins[id(rollout)] = [
                    self._borrowing(rollout, one) for one in lenders[last if index else 0 : last + 1]
                ]
                self._scale_down(rollout, lenders)

    def _borrowing(self, rollout: Rollout, lender: Controller) -> Rollout:
        spec = structs.replace(rollout.spec, template=lender.template, selector=rollout.selector or lender.selector)
        made = structs.replace(rollout, spec=spec)
        self._origins[id(made)] = replace(self._all.source(rollout), template_from=self._all.source(lender))
        if details := self._all.details_of(lender):
            self._details[made.id] = details
        return made

    def _scale_down(self, rollout: Rollout, lenders: list[Controller]) -> None:
        """A lender that runs shows by itself what the Rollout has done to it."""
        if not rollout.spec.workload_ref or rollout.spec.workload_ref.scale_down == "never":
            return
        for lender in lenders:
            if lender.replicas != 0 and not lender.metadata.uid and lender.id in self._versions:
                idle = structs.replace(lender, spec=structs.replace(getattr(lender, "spec"), replicas=0))  # noqa: B009
                self._stand_ins[id(lender)], self._origins[id(idle)] = [idle], self._all.source(lender)
                why = f"{rollout.id} scales it to 0; the one migration, in which both have pods, is not checked"
                self._not_checked.append(NotChecked(object=lender.id, why=why))


def _as_an_update(rollout: Rollout) -> Rollout:
    return Rollout(metadata=structs.replace(rollout.metadata, uid=""), spec=rollout.spec)
