"""Groups parts into environments.

The folders under a PATH form a tree. It forks where two branches define the same workload, and the labels of the forks
on a part's route are its key. The parts of one key are checked together, with all those whose key is a part of theirs.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.kinds import group_of
from podplan._sources.manifests.loose import text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.routes import Step, route_of
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.stages import is_stage
from podplan._sources.operators.known import BUILT_IN

_WORKLOADS = frozenset(name for name, kind in KINDS.items() if issubclass(kind, Controller | Pod))
_INSTALLERS = frozenset(("HelmRelease", "Application"))
_HOLDERS_OF_ENVIRONMENTS = frozenset(("overlays", "envs", "environments", "clusters"))
_OWN_CLUSTER = "in-cluster"
_Key = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Group:
    name: str | None
    parts: Sequence[Part]
    homes: Mapping[str, str] = field(default_factory=dict)
    """By workload, the path of the folder or overlay that defines it for this environment only."""


class _Place(NamedTuple):
    key: _Key = ()
    home: str = ""


def group(parts: Sequence[Part], settings: ReadSettings) -> list[Group]:
    """The environments, or one group with no name if no two folders define the same workload."""
    if sum(bool(part.sources) for part in parts) < 2:
        return [Group(None, parts)]
    groups = _Tree(parts, settings).groups()
    return _by_cluster(parts, groups, settings) or groups


def _by_cluster(parts: Sequence[Part], by_folder: Sequence[Group], settings: ReadSettings) -> list[Group]:
    """The environments of each cluster, if Flux or Argo CD deploys the workloads to several."""
    workloads = {part: workloads_in(part, settings.namespace) for part in parts}
    clusters = dict.fromkeys(part.destination for part in parts if workloads[part])
    if len(clusters) < 2:
        return []
    homes = {part: one.homes for one in by_folder for part in one.parts}
    # What has no workload and goes to none of the other clusters, such as a file of nodes, counts in each.
    shared = {part for part in parts if not (workloads[part] or (part.destination and part.destination in clusters))}
    by_cluster = []
    for cluster in clusters:
        own = [part for part in parts if part.destination == cluster or part in shared]
        for one in _Tree(own, settings).groups():
            found = {name: homes[part].get(name) for part in one.parts for name in workloads[part]}
            name = ": ".join(filter(None, (cluster, one.name))) or _OWN_CLUSTER
            by_cluster.append(Group(name, one.parts, {name: home for name, home in found.items() if home}))
    return by_cluster


def workloads_in(part: Part, namespace: str) -> set[str]:
    """The ids of the part's workloads. One with only a `generateName` is never the same as another."""
    named = (source for source in part.sources if text_at(source.raw, "metadata", "name"))
    return {source.id_in(namespace) for source in named if _is_workload(source.raw)}


def _is_workload(raw: object) -> bool:
    kind = text_at(raw, "kind")
    return kind in _WORKLOADS or kind in BUILT_IN.get(group_of(text_at(raw, "apiVersion")), ())


class _Tree:
    def __init__(self, parts: Sequence[Part], settings: ReadSettings) -> None:
        self._parts = parts
        self._routes = {part: route_of(part, settings.options.paths) for part in parts}
        self._workloads = {part: workloads_in(part, settings.namespace) for part in parts}
        self._installers = {
            part: {
                source.id_in(settings.namespace)
                for source in part.sources
                if source in part.followed or text_at(source.raw, "kind") in _INSTALLERS
            }
            for part in parts
        }
        self._places = dict.fromkeys(parts, _Place())

    def groups(self) -> list[Group]:
        self._place_all(known=())
        keys = {place.key for place in self._places.values()} - {()}
        if not keys:
            return [Group(None, self._parts)]
        # Now that the environments' names are known, infra/prod goes with apps/prod, although it has no workload.
        self._place_all(known=keys)
        by_key: dict[_Key, list[Part]] = defaultdict(list)
        for part, place in self._places.items():
            by_key[place.key].append(part)
        members: dict[_Key, set[Part]] = {}
        for key in sorted(by_key, key=len, reverse=True):
            own = self._defined(by_key[key])
            hosts = [one for one in members if _is_within(key, one) and not (key and own & self._defined(members[one]))]
            for host in hosts or [key]:
                members.setdefault(host, set()).update(by_key[key])
        return sorted((self._group(by_key[key], some) for key, some in members.items()), key=lambda one: one.name or "")

    def _group(self, core: Sequence[Part], members: set[Part]) -> Group:
        parts = [part for part in self._parts if part in members]
        homes = {one: home for part in parts if (home := self._places[part].home) for one in self._workloads[part]}
        naming = [part for part in core if self._workloads[part] or self._installers[part]] or core
        return Group(_pattern({self._places[part].home for part in naming}), parts, homes)

    def _defined(self, parts: Iterable[Part]) -> set[tuple[int, str]]:
        return {(part.given, one) for part in parts for one in self._workloads[part] | self._installers[part]}

    def _place_all(self, known: Collection[_Key]) -> None:
        by_path: dict[int, list[Part]] = defaultdict(list)
        for part in self._parts:
            if self._routes[part] and (part.sources or part.not_checked or part.problems or part.read_list):
                by_path[part.given].append(part)
        for parts in by_path.values():
            self._place(parts, 1, _Place(), known)

    def _place(self, parts: Sequence[Part], depth: int, place: _Place, known: Collection[_Key]) -> None:
        """Places parts whose routes begin with the same `depth` steps."""
        branches: dict[Step, list[Part]] = defaultdict(list)
        here: list[Part] = []
        for part in parts:
            route = self._routes[part]
            (branches[route[depth]] if len(route) > depth else here).append(part)
            self._places[part] = place
        below = {one for some in branches.values() for part in some for one in self._workloads[part]}
        this = Step(".", self._routes[parts[0]][depth - 1].path)
        clashing = [part for part in here if self._workloads[part] & below]
        rivals = self._rivals({**branches, this: clashing} if clashing else branches, place.key, known)
        for step, some in branches.items():
            forked = _Place((*place.key, step.label), self._home(step, some, depth))
            self._place(some, depth + 1, forked if step in rivals else place, known)
        self._places |= dict.fromkeys(clashing, _Place((*place.key, this.label), this.path))

    def _rivals(self, branches: Mapping[Step, Sequence[Part]], key: _Key, known: Collection[_Key]) -> set[Step]:
        """The branches that are environments of their own."""
        ids = {
            step: {one for part in some for one in self._workloads[part]}
            | {one for part in some for one in self._installers[part] if not step.declared}
            for step, some in branches.items()
        }
        counts = Counter(one for some in ids.values() for one in some)
        rivals = {step for step, some in ids.items() if any(counts[one] > 1 for one in some)}
        rivals |= {step for step in branches if any(_is_within((*key, step.label), one) for one in known)}
        rivals |= self._stages(branches)
        if not rivals:
            return rivals
        models = [branches[step] for step in rivals]
        return rivals | {step for step, some in branches.items() if _is_like(some, models)}

    def _stages(self, branches: Mapping[Step, Sequence[Part]]) -> set[Step]:
        """The branches such as prod and staging that deploy one thing under other names or in other namespaces."""
        marks = {
            step: {*_names(own), *(path for part in own if not part.parent for path in part.uses)}
            for step, some in branches.items()
            if (own := [part for part in some if self._workloads[part] and _tells_its_cluster(step, part)])
        }
        counts = Counter(mark for some in marks.values() for mark in some)
        return {step for step, some in marks.items() if any(counts[mark] > 1 for mark in some)}

    def _home(self, step: Step, parts: Sequence[Part], depth: int) -> str:
        """A lone overlays/prod is called that, and not overlays."""
        further = {self._routes[part][depth + 1 : depth + 2] for part in parts}
        (lone,) = further if len(further) == 1 else ((),)
        return lone[0].path if lone and step.label in _HOLDERS_OF_ENVIRONMENTS else step.path


def _tells_its_cluster(step: Step, part: Part) -> bool:
    """Whether the folder's name says where the part runs. Flux and Argo CD may deploy two stages to one cluster."""
    if step.declared or part.destination:
        return False
    return PurePath(step.path).parent.name == "clusters" or (is_stage(step.label) and not part.parent)


def _is_like(branch: Sequence[Part], environments: Sequence[Sequence[Part]]) -> bool:
    """Whether a branch is one more environment: it has their base, or mostly their names in another namespace."""
    bases = set.intersection(*({path for part in one for path in part.uses} for one in environments))
    if bases and bases <= {path for part in branch for path in part.uses}:
        return True
    own = _names(branch)
    return 2 * len(own & _names(part for one in environments for part in one)) > len(own)


def _names(parts: Iterable[Part]) -> set[tuple[str, str]]:
    raws = (one.raw for part in parts for one in part.sources)
    telling = (raw for raw in raws if _is_workload(raw) or text_at(raw, "kind") in ("Node", "NodePool"))
    return {(text_at(raw, "kind"), text_at(raw, "metadata", "name")) for raw in telling}


def _is_within(key: _Key, longer: _Key) -> bool:
    """Whether `key` is a subsequence of `longer`."""
    rest = iter(longer)
    return all(label in rest for label in key)


def _pattern(paths: Collection[str]) -> str:
    """The path, or for several a glob such as apps/*/overlays/prod."""
    split = [PurePath(path).parts for path in sorted(paths)]
    if len(split) == 1:
        return min(paths)
    if len(set(map(len, split))) > 1:
        return str(PurePath("**", *split[0][-1:]))
    return str(PurePath(*(column[0] if len(set(column)) == 1 else "*" for column in zip(*split, strict=True))))
