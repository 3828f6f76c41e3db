"""What an input's pods and volumes ask of a node's labels and devices."""

from collections import defaultdict
from collections.abc import Iterable

from podplan._kube.objects.meta import Object
from podplan._kube.objects.node import NodeSelectorTerm
from podplan._kube.objects.pod import Pod, PodSpec
from podplan._kube.objects.requests import is_extended, pod_requests
from podplan._kube.objects.selectors import parse_int64
from podplan._kube.objects.storage import PersistentVolume, StorageClass
from podplan._kube.objects.workloads import Controller
from podplan._kube.scheduling.volumes import volume_terms


class Demands:
    def __init__(self, objects: Iterable[Object]) -> None:
        self.values: defaultdict[str, set[str]] = defaultdict(set)
        """By label, the values that some rule asks for."""
        self.topology_keys: set[str] = set()
        self.devices: dict[str, None] = {}
        self.asks_for_disk = False
        """Whether some pod requests ephemeral storage."""
        for obj in objects:
            if isinstance(obj, Controller):
                self._add_pod(obj.template.spec, is_daemon=obj.per_node)
            elif isinstance(obj, Pod) and not obj.spec.node_name:
                self._add_pod(obj.spec, is_daemon=False)
            elif isinstance(obj, PersistentVolume):
                self._add_terms(volume_terms(obj))
            elif isinstance(obj, StorageClass):
                for one in (one for term in obj.allowed_topologies for one in term.match_label_expressions):
                    self.values[one.key].update(one.values)

    def _add_pod(self, spec: PodSpec, *, is_daemon: bool) -> None:
        self.asks_for_disk |= bool(pod_requests(spec).get("ephemeral-storage"))
        if is_daemon:
            return  # Karpenter buys no node for a DaemonSet.
        for key, value in spec.node_selector.items():
            self.values[key].add(value)
        affinity = spec.affinity
        required = affinity.node_affinity.required
        self._add_terms(required.node_selector_terms if required else ())
        self._add_terms(one.preference for one in affinity.node_affinity.preferred)
        self.topology_keys.update(one.topology_key for one in spec.topology_spread_constraints)
        for rules in (affinity.pod_affinity, affinity.pod_anti_affinity):
            terms = (*rules.required, *(one.pod_affinity_term for one in rules.preferred))
            self.topology_keys.update(term.topology_key for term in terms)
        self.devices |= dict.fromkeys(filter(is_extended, pod_requests(spec)))

    def _add_terms(self, terms: Iterable[NodeSelectorTerm]) -> None:
        for one in (one for term in terms for one in term.match_expressions):
            if one.operator not in ("NotIn", "DoesNotExist"):
                self.values[one.key].update(examples(one.operator, one.values))


def examples(operator: str, values: tuple[str, ...]) -> tuple[str, ...]:
    """Values that meet a requirement."""
    if operator in ("Gt", "Lt"):
        bound = parse_int64(values[0]) if values else None
        return () if bound is None else (str(bound + (1 if operator == "Gt" else -1)),)
    return values if operator == "In" else ()
