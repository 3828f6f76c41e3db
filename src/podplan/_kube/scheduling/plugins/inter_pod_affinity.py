"""InterPodAffinity: the pod's affinity and anti-affinity to other pods, and existing pods' terms that select it."""

from collections.abc import Iterator
from functools import cached_property, partial

from podplan._kube.cluster.counts import Counts, Tally
from podplan._kube.cluster.masks import Mask
from podplan._kube.cluster.pod_class import Term
from podplan._kube.cluster.pods import HeldTerm, Presence
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.levels import Levels, added
from podplan._kube.scheduling.plugin import MAX_SCORE, Check, Evidence, Plugin
from podplan._kube.scheduling.reasons import MissingLabel, NoCompanion, Repelled


class InterPodAffinity(Plugin):
    @cached_property
    def _existing_terms(self) -> list[HeldTerm]:
        return self.cluster.record(self.cls).terms_about_it()

    def _matching(self, *terms: Term) -> Counts:
        queries = [self.cluster.incoming_query(term.query) for term in terms]
        return self.cluster.pod_index.counts(queries, Presence.TERMINATING)

    def checks(self) -> Iterator[Check]:
        if wanted := [term for term in self.cls.terms if term.hard and not term.anti]:
            # Only a pod that matches all the terms satisfies any of them.
            counts = self._matching(*wanted)
            tallies = [self.cluster.tally(counts, term.topology_key) for term in wanted]
            may_be_first = all(self.cluster.selects(term, self.cls) for term in wanted)
            for term, tally in zip(wanted, tallies, strict=True):
                unmet = partial(_affinity_unmet, tally, tallies if may_be_first else None)
                yield Check(messages.POD_AFFINITY, unmet, partial(_no_companion, term, tally))
        for term in self.cls.terms:
            if term.hard and term.anti:
                tally = self.cluster.tally(self._matching(term), term.topology_key)
                evidence = partial(self._own_term_evidence, term, tally)
                yield Check(messages.ANTI_AFFINITY, tally.occupied, evidence, 0)
        for term, tally in self._repelling:
            evidence = partial(self._existing_term_evidence, term, tally)
            yield Check(messages.EXISTING_ANTI_AFFINITY, tally.occupied, evidence, 0)

    @cached_property
    def _repelling(self) -> list[tuple[Term, Tally]]:
        return [
            (held.term, self.cluster.tally(held.counts, held.term.topology_key))
            for held in self._existing_terms
            if held.term.hard and held.term.anti
        ]

    def skips_filter(self) -> bool:
        return not any(term.hard for term in self.cls.terms) and not any(t.occupied() for _, t in self._repelling)

    def _own_term_evidence(self, term: Term, tally: Tally, node: int) -> list[Evidence]:
        selected = self.cluster.pod_index.classes([self.cluster.incoming_query(term.query)])
        pods = self.cluster.placed_on(selected, tally.domains.around(node))
        return [(term.path, Repelled(term, tally.domains.value_of(node), tally.at(node), pods, theirs=False))]

    def _existing_term_evidence(self, term: Term, tally: Tally, node: int) -> list[Evidence]:
        carriers = next(held.carriers for held in self._existing_terms if held.term is term)
        pods = self.cluster.placed_on(carriers, tally.domains.around(node))
        rule = carriers[pods[0]] if pods else term
        return [((), Repelled(rule, tally.domains.value_of(node), tally.at(node), pods, theirs=True))]

    @cached_property
    def _scored_terms(self) -> list[tuple[int, Tally]]:
        """For each scored term, the points that one matching pod gives its domain, and those pods' counts."""
        terms = [(term, self._matching(term)) for term in self.cls.terms if not term.hard]
        if terms or not self.profile.ignore_preferred_terms_of_existing_pods:
            terms += [(held.term, held.counts) for held in self._existing_terms]
        return [
            (points, self.cluster.tally(counts, term.topology_key))
            for term, counts in terms
            if (points := self._points(term))
        ]

    def _points(self, term: Term) -> int:
        if term.weight is None:
            return 0 if term.anti else self.profile.hard_pod_affinity_weight
        return -term.weight if term.anti else term.weight

    def ranks(self) -> bool:
        return bool(self._scored_terms)

    def raw_scores(self, nodes: Mask) -> Levels | None:
        levels = None
        for points, tally in self._scored_terms:
            if gains := [(points * count, holders) for count, holders in tally.current().levels.items() if count]:
                levels = added(levels or {0: nodes}, gains)
        return levels

    @staticmethod
    def normalise(raw: int, lowest: int, highest: int) -> int:
        return int(MAX_SCORE * ((raw - lowest) / (highest - lowest))) if highest > lowest else 0


def _affinity_unmet(tally: Tally, tallies_if_self_matching: list[Tally] | None) -> Mask:
    """The nodes that fail a required affinity term.

    If no pod matches yet and the incoming pod matches its own terms, any node with the topology key passes.
    """
    accompanied = tally.occupied()
    if not accompanied and tallies_if_self_matching and not any(other.occupied() for other in tallies_if_self_matching):
        return ~tally.domains.labelled
    return ~accompanied


def _no_companion(term: Term, tally: Tally, node: int) -> list[Evidence]:
    if not tally.domains.around(node):
        return [(term.path, MissingLabel(term))]
    return [(term.path, NoCompanion(term, tally.domains.value_of(node), sum(tally.current().by_domain.values())))]
