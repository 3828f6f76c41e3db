"""An index of which pod classes each selector matches, and of the counts that each class contributes to."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum

from podplan._kube.cluster.counts import Counts
from podplan._kube.cluster.holdings import Holding, holdings
from podplan._kube.cluster.load import Load
from podplan._kube.cluster.masks import Mask, union
from podplan._kube.cluster.pod_class import PodClass, Term
from podplan._kube.cluster.queries import Label, PodQuery, namespace_label
from podplan._kube.versions import KubeVersion

_ANY_POD: Label = ("", "")


class Presence(IntEnum):
    """How a pod is present on a node. A count that includes one of these also includes the later ones."""

    TERMINATING = 0
    RUNNING = 1
    SUPPOSED = 2
    """The pod is added or removed in a dry run, for preemption or for a nominated pod."""


class Selection:
    """The pod classes that match all of the given queries."""

    def __init__(self, queries: tuple[PodQuery, ...]) -> None:
        self.queries = queries
        self.members: list[ClassRecord] = []
        self.counts: dict[Presence, Counts] = {}
        self.terms: dict[tuple[str, bool, int | None], HeldTerm] = {}
        """The pod affinity terms, of any known class, that select these classes."""


class HeldTerm:
    """One pod affinity term, and where the pods that have that term are."""

    def __init__(self, term: Term) -> None:
        self.term = term
        self.counts = Counts()
        self.carriers: dict[PodClass, Term] = {}


class ClassRecord:
    """The index's entry for one pod class."""

    def __init__(self, cls: PodClass, footprint: "list[tuple[array[float], float]]") -> None:
        self.cls = cls
        self.footprint = footprint
        self.placed: dict[tuple[int, bool], int] = {}
        """The number of its pods, by node and by whether they are terminating."""
        self.feeds: tuple[list[Counts], ...] = ([], [], [])
        """For each `Presence`, the counts that one pod of this class adds to."""
        self.selections: list[Selection] = []
        self.revision = 0
        """Increases when a new class has an affinity term that selects this class."""

    def feed(self, counts: Counts, least: Presence = Presence.TERMINATING) -> None:
        for feeds in self.feeds[least:]:
            feeds.append(counts)
        for (node, terminating), count in self.placed.items():
            if (Presence.TERMINATING if terminating else Presence.RUNNING) >= least:
                counts.change(node, count)

    def terms_about_it(self) -> list[HeldTerm]:
        return [held for selection in self.selections for held in selection.terms.values()]


class PodIndex:
    def __init__(self, version: KubeVersion, namespace_labels: Callable[[str], Mapping[str, str]]) -> None:
        self.records: dict[PodClass, ClassRecord] = {}
        self.priorities: set[int] = set()
        self.classes_with: defaultdict[Holding, list[PodClass]] = defaultdict(list)
        self.reads_namespace_labels = False
        self._version = version
        self._namespace_labels = namespace_labels
        self._holders: defaultdict[Holding, Counts] = defaultdict(Counts)
        self._selections: dict[tuple[bytes, ...], Selection] = {}
        self._records_by_label: defaultdict[Label, list[ClassRecord]] = defaultdict(list)
        self._selections_by_label: defaultdict[Label, list[Selection]] = defaultdict(list)

    def register(self, cls: PodClass, load: Load) -> ClassRecord:
        record = self.records[cls] = ClassRecord(cls, load.footprint(cls, self._version))
        self.priorities.add(cls.priority)
        for holding in holdings(cls, self._version):
            record.feed(self._holders[holding])
            self.classes_with[holding].append(cls)
        for label in (_ANY_POD, namespace_label(cls.namespace), *cls.labels.items()):
            self._records_by_label[label].append(record)
            for selection in self._selections_by_label.get(label, ()):
                self._add_if_matching(record, selection)
        for term in cls.terms:
            selection, key = self._selection((term.query,)), (term.topology_key, term.anti, term.weight)
            if key not in selection.terms:
                selection.terms[key] = HeldTerm(term)
                for member in selection.members:
                    member.revision += 1
            record.feed(selection.terms[key].counts)
            selection.terms[key].carriers[cls] = term
        return record

    def holders(self, holding: Holding) -> Counts:
        return self._holders[holding]

    def nodes_holding(self, any_of: Iterable[Holding]) -> Callable[[], Mask]:
        """A function that tells which nodes have a pod with one of the holdings at that moment."""
        counts = [self._holders[holding] for holding in any_of]
        return lambda: union([holders.occupied for holders in counts])

    def classes(self, queries: Iterable[PodQuery]) -> list[PodClass]:
        """The known classes that match all the queries."""
        return [record.cls for record in self._selection(tuple(queries)).members]

    def counts(self, queries: Iterable[PodQuery], least: Presence) -> Counts:
        """The pods that match all the queries."""
        selection = self._selection(tuple(queries))
        if least not in selection.counts:
            counts = selection.counts[least] = Counts()
            for member in selection.members:
                member.feed(counts, least)
        return selection.counts[least]

    def selects(self, query: PodQuery, cls: PodClass) -> bool:
        return query.matches(cls.namespace, cls.labels, self._namespace_labels(cls.namespace))

    def _selection(self, queries: tuple[PodQuery, ...]) -> Selection:
        key = tuple(query.key for query in queries)
        if key in self._selections:
            return self._selections[key]
        selection = self._selections[key] = Selection(queries)
        self.reads_namespace_labels |= any(query.namespace_selector is not None for query in queries)
        rarest = min(
            (anchor for query in queries for anchor in query.anchors()),
            key=lambda anchor: sum(len(self._records_by_label.get(label, ())) for label in anchor),
            default=(_ANY_POD,),
        )
        for label in rarest:
            self._selections_by_label[label].append(selection)
            for record in self._records_by_label.get(label, ()):
                self._add_if_matching(record, selection)
        return selection

    def _add_if_matching(self, record: ClassRecord, selection: Selection) -> None:
        if all(self.selects(query, record.cls) for query in selection.queries):
            selection.members.append(record)
            record.selections.append(selection)
            for least, counts in selection.counts.items():
                record.feed(counts, least)
