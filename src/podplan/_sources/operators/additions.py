"""What one inventory gains from the operators' resources."""

from dataclasses import dataclass, field, replace

from podplan._kube.objects.meta import Object
from podplan._results import NotChecked
from podplan._sources.manifests.inventory import Inventory, Origin


@dataclass
class Additions:
    objects: list[Object] = field(default_factory=list)
    origins: dict[int, Origin] = field(default_factory=dict)
    not_checked: list[NotChecked] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def sources(self) -> dict[str, Origin]:
        """By id, the origin of each object's last version."""
        return {one.id: self.origins[id(one)] for one in self.objects}

    def in_place_of(self, earlier: "Additions", inventory: Inventory) -> Inventory:
        """The inventory with these objects for the earlier ones. A workload that it leaves out stays out."""
        kept = [one for one in inventory.objects if id(one) not in earlier.origins]
        left_out = earlier.sources.keys() - {one.id for one in inventory.objects}
        added = (one for one in self.objects if one.id not in left_out)
        return replace(inventory, objects=(*kept, *added), origins={**inventory.origins, **self.origins})

    def add(self, obj: Object, origin: Origin) -> None:
        self.objects.append(obj)
        self.origins[id(obj)] = origin
