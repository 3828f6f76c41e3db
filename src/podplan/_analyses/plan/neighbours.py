"""Tells, from their files alone, which unchanged releases may bear on a change or be affected by it."""

import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from podplan._analyses.plan.comparison import Comparison
from podplan._analyses.plan.reach import Reach
from podplan._kube.objects.meta import LabelSelector, Object
from podplan._kube.objects.pod import Pod, PodSpec
from podplan._kube.objects.policy import PodAutoscaler, PodDisruptionBudget, Service
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.objects.workloads import Controller, pod_template
from podplan._sources.manifests.charts import chart_folders, files_under
from podplan._sources.manifests.units import DEFAULT_RELEASE_NAME, Release

_WORD = re.compile(r"[\w.-]+")
_DECLARES_MORE = re.compile(r"argoproj\.io/|toolkit\.fluxcd\.io/")
_POLICIES = (
    *("ResourceQuota", "LimitRange", "Namespace", "Node", "NodePool", "PersistentVolume"),
    *("InstanceType", "NodeGroup", "DeschedulerPolicy"),
    *("PriorityClass", "RuntimeClass", "StorageClass"),
    *("Policy", "ClusterPolicy", r"\w+AdmissionPolicy", r"\w+WebhookConfiguration"),
)
_BEARS_ON_ALL = re.compile(
    rf"kind\W{{1,5}}(?:{'|'.join(_POLICIES)})\b"
    r"|namespaceSelector.{0,400}topologyKey|topologyKey.{0,400}namespaceSelector",
    re.DOTALL,
)
_SELECTS_BY_EXCLUSION = re.compile(r"\b(?:NotIn|DoesNotExist)\b|(?:labelSelector|selector):\s*\{\s*\}|matchExpressions")
_HOST_PORTS = re.compile(r"hostPort|hostNetwork")
_LABELS_OF_MANY = re.compile(r"managed-by|heritage|version|chart")
_LARGEST_ARCHIVE = 2**25


class Clues:
    """What is written in releases' charts and values."""

    def __init__(self) -> None:
        self._of_chart = cache(_Text.of_chart)

    def declares_more(self, release: Release) -> bool:
        """Whether it may install other releases, which could have changed."""
        return not release.remote and any(text.declares_more for text in self._texts(release))

    def may_touch(self, release: Release, wanted: "Wanted") -> bool:
        texts = self._texts(release)
        if wanted.everything or any(text.bears_on_all or (wanted.ports and text.has_ports) for text in texts):
            return True

        def says(word: str) -> bool:
            return word in (release.release_name, release.namespace) or any(word in text.words for text in texts)

        def can_make(name: str) -> bool:
            rest = name.removeprefix(f"{release.release_name}-")
            parts = ((rest[: cut.start()], rest[cut.end() :]) for cut in re.finditer("-", rest))
            is_its_own = release.release_name != DEFAULT_RELEASE_NAME and rest != name
            return is_its_own or says(rest) or any(says(head) and says(tail) for head, tail in parts)

        if not any(map(says, wanted.namespaces)) and not wanted.everywhere:
            return False
        is_opaque = release.remote is not None or any(text.selects_by_exclusion for text in texts)
        is_beside = release.namespace in wanted.namespaces
        return wanted.anyone or (is_opaque and is_beside) or any(map(can_make, wanted.names))

    def _texts(self, release: Release) -> list["_Text"]:
        values = (one if isinstance(one, Path) else str(one) for one in (*release.defaults, *release.values))
        own = _Text([*values, str((release.sets, release.set_strings, release.post_renderers, release.remote))])
        return [own] if release.remote else [own, self._of_chart(release.path.absolute())]


class _Text:
    def __init__(self, parts: Iterable[Path | str]) -> None:
        text = "\n".join(one if isinstance(one, str) else _read(one) for one in parts)
        self.words = frozenset(_WORD.findall(text))
        self.declares_more = bool(_DECLARES_MORE.search(text))
        self.bears_on_all = bool(_BEARS_ON_ALL.search(text))
        self.selects_by_exclusion = bool(_SELECTS_BY_EXCLUSION.search(text))
        self.has_ports = bool(_HOST_PORTS.search(text))

    @classmethod
    def of_chart(cls, chart: Path) -> "_Text":
        files = (file for folder in chart_folders(chart) for file in files_under(folder))
        return cls(file for file in files if file.suffix != ".md" and file.parent.name != "crds")


def _read(file: Path) -> str:
    with suppress(OSError, EOFError), gzip.open(file) if file.suffix == ".tgz" else file.open("rb") as stream:
        return stream.read(_LARGEST_ARCHIVE).decode(errors="replace")
    return ""


class Wanted:
    """What a release would have to mention in order to be a neighbour of the change."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.everything = any(
            one.of_the_cluster or (one.needs_a_check and not one.has_room_for_all) for one in comparisons
        )
        """On given nodes, any workload can take the room of any other."""
        self.namespaces: set[str] = set()
        self.names: set[str] = set()
        self.everywhere = self.anyone = self.ports = False
        for comparison in (one for one in comparisons if one.needs_a_check and not self.everything):
            reach = Reach(comparison)
            tied = set(reach.tied)
            others = (*(obj for obj in comparison.head.manifests.objects if obj.id in tied), *reach.shared_policies())
            for obj in (*(version for one in comparison.objects for version in one.versions), *others):
                self._add(obj)
        self.names.discard(DEFAULT_RELEASE_NAME)

    def _add(self, obj: Object) -> None:
        self.namespaces.add(obj.namespace or obj.name)
        self.names.add(obj.name)
        if isinstance(obj, Controller | Pod):
            pod = pod_template(obj)
            self.names.update(value for key, value in pod.metadata.labels.items() if not _LABELS_OF_MANY.search(key))
            self._add_pod(pod.spec)
        elif isinstance(obj, PodDisruptionBudget):
            self._add_selector(obj.spec.selector)
        elif isinstance(obj, Service):
            self.names.update(obj.spec.selector.values())
        elif isinstance(obj, PodAutoscaler):
            self.names.add(obj.target[1])
        elif not isinstance(obj, PersistentVolumeClaim):
            self.anyone = True
            self.everything |= not obj.namespaced and obj.kind != "Namespace"

    def _add_pod(self, spec: PodSpec) -> None:
        claims = (volume.persistent_volume_claim for volume in spec.volumes)
        self.names.update(claim.claim_name for claim in claims if claim)
        self.ports |= spec.host_network or any(port.host_port for one in spec.containers for port in one.ports)
        for selector in self._selectors(spec):
            self._add_selector(selector)

    def _selectors(self, spec: PodSpec) -> Iterator[LabelSelector | None]:
        yield from (one.label_selector for one in spec.topology_spread_constraints)
        for rules in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
            for term in (*rules.required, *(one.pod_affinity_term for one in rules.preferred)):
                self.namespaces.update(term.namespaces)
                self.everywhere |= term.namespace_selector is not None
                yield term.label_selector

    def _add_selector(self, selector: LabelSelector | None) -> None:
        if selector:
            listed = (value for one in selector.match_expressions if one.operator == "In" for value in one.values)
            values = {*selector.match_labels.values(), *listed} - {DEFAULT_RELEASE_NAME, "Helm"}
            self.names |= values
            self.anyone |= not values
