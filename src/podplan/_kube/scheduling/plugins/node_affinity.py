"""NodeAffinity: `nodeSelector`, and required and preferred node affinity."""

import json
from collections.abc import Iterator
from functools import cached_property

from podplan._kube.apiserver.validation.faults import joined
from podplan._kube.apiserver.validation.names import label_value_fault
from podplan._kube.cluster.masks import EVERY_NODE, Mask
from podplan._kube.objects.meta import FieldPath, Requirement
from podplan._kube.objects.node import NodeSelector
from podplan._kube.objects.pod import REQUIRED
from podplan._kube.objects.selectors import is_readable, node_selector_matches, parse_int64, satisfies
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.levels import Levels, added, within
from podplan._kube.scheduling.plugin import MAX_SCORE, Check, Evidence, Plugin, PreFilterRejection
from podplan._kube.scheduling.reasons import LabelMismatch, NotTried, PinnedElsewhere
from podplan._kube.versions import Behaviour

_TERMS: FieldPath = ("affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
_LABEL_EXAMPLES = (
    " (e.g. 'MyValue',  or 'my_value',  or '12345', "
    "regex used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')"
)


class NodeAffinity(Plugin):
    def refusal(self) -> PreFilterRejection | None:
        if self.only_nodes() == set():
            return PreFilterRejection(messages.TERMS_CONFLICT, _TERMS, NotTried())
        return None

    def only_nodes(self) -> set[str] | None:
        if self.incoming.pinned is not None:
            return {self.cluster.name_of(self.incoming.pinned)}
        required = self.cls.spec.affinity.node_affinity.required
        if required is None or not required.node_selector_terms:
            return None
        names: set[str] = set()
        for term in required.node_selector_terms:
            lists = [set(field.values) for field in term.match_fields if field.operator == "In"]
            if not lists:
                return None
            names |= set.intersection(*lists)
        return names

    def checks(self) -> Iterator[Check]:
        if enforced := self.profile.added_affinity.required:
            yield Check(
                messages.ENFORCED_AFFINITY,
                ~self.index.matching(enforced),
                lambda node: [((), facts) for _, facts in self._unmet_terms(enforced, node)],
            )
        if self.incoming.selected_nodes != self.index.present:
            unselected = ~self.incoming.selected_nodes
            yield Check(messages.NODE_AFFINITY, unselected, self._mismatches)

    def _mismatches(self, node: int) -> Iterator[Evidence]:
        if self.incoming.pinned is not None and node != self.incoming.pinned:
            yield (), PinnedElsewhere(self.cluster.name_of(self.incoming.pinned))
        labels = self.index.known[node].metadata.labels
        for key, value in self.cls.spec.node_selector.items():
            if labels.get(key) != value:
                wanted = Requirement(key=key, operator="In", values=(value,))
                yield ("nodeSelector", key), LabelMismatch(wanted, labels.get(key))
        if required := self.cls.spec.affinity.node_affinity.required:
            yield from self._unmet_terms(required, node)

    def _unmet_terms(self, selector: NodeSelector, index: int) -> Iterator[Evidence]:
        node = self.index.known[index]
        if node_selector_matches(selector, node):
            return
        if not selector.node_selector_terms:
            yield _TERMS, LabelMismatch(None, None)
        for i, term in enumerate(selector.node_selector_terms):
            if not term.match_expressions and not term.match_fields:
                yield (*_TERMS, i), LabelMismatch(None, None)
            for field, requirements, values in (
                ("matchExpressions", term.match_expressions, node.metadata.labels),
                ("matchFields", term.match_fields, {"metadata.name": node.name}),
            ):
                for j, requirement in enumerate(requirements):
                    unreadable = field == "matchExpressions" and not is_readable(requirement)
                    if unreadable or not satisfies(requirement, values):
                        yield (*_TERMS, i, field, j), LabelMismatch(requirement, values.get(requirement.key))

    def score_error(self) -> str | None:
        """The PreScore error if a preferred term cannot be parsed, or else None."""
        faults = [
            f"[{i}].matchExpressions[{j}].{fault}"
            for i, term in enumerate(self.cls.spec.affinity.node_affinity.preferred)
            for j, requirement in enumerate(term.preference.match_expressions)
            for fault in _value_faults(requirement)
        ]
        return messages.SCORE_ERROR.format(error=joined(faults)) if faults else None

    @cached_property
    def _preferences(self) -> Levels | None:
        terms = (*self.profile.added_affinity.preferred, *self.cls.spec.affinity.node_affinity.preferred)
        if not terms and self.version.has(Behaviour.NODE_AFFINITY_SCORE_SKIPPED):
            return None
        levels = {0: EVERY_NODE}
        for term in terms:
            levels = added(levels, [(term.weight, self.index.matching_term(term.preference))])
        return levels

    def ranks(self) -> bool:
        return len(self._preferences or ()) > 1

    def raw_scores(self, nodes: Mask) -> Levels | None:
        return self._preferences and within(self._preferences, nodes)

    @staticmethod
    def normalise(raw: int, lowest: int, highest: int) -> int:
        return MAX_SCORE * raw // (highest or 1)


def _value_faults(requirement: Requirement) -> Iterator[str]:
    values = [(i, value, json.dumps(value, ensure_ascii=False)) for i, value in enumerate(requirement.values)]
    for i, value, quoted in values:
        if requirement.operator in ("Gt", "Lt") and parse_int64(value) is None:
            yield f"values[{i}]: Invalid value: {quoted}: for 'Gt', 'Lt' operators, the value must be an integer"
    for i, value, quoted in values:
        if fault := label_value_fault(value):
            examples = _LABEL_EXAMPLES if fault.startswith("a valid label") else ""
            yield f"values[{i}][{requirement.key}]: Invalid value: {quoted}: {fault}{examples}"
