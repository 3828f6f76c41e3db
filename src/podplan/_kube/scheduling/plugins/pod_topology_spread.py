"""PodTopologySpread: keeps matching pods even across domains, as a rule or as a preference."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

from podplan._kube.cluster.counts import Tally
from podplan._kube.cluster.masks import Mask
from podplan._kube.cluster.pod_class import Spread
from podplan._kube.cluster.pods import Presence
from podplan._kube.cluster.queries import PodQuery
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.meta import LabelSelector, Requirement
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.config import SYSTEM_CONSTRAINTS
from podplan._kube.scheduling.levels import Levels, added
from podplan._kube.scheduling.plugin import MAX_SCORE, Check, Evidence, Plugin
from podplan._kube.scheduling.reasons import MissingLabel, Skew
from podplan._kube.scheduling.sampling import NodeSamples

_MOST_FORMS = 64


class SpreadCounts(NamedTuple):
    rule: Spread
    counts: dict[str, int]
    """The number of matching pods in each domain."""
    skew: int


class PodTopologySpread(Plugin):
    @cached_property
    def constraints(self) -> tuple[Spread, ...]:
        """The pod's own constraints, or else the defaults if a Service or a controller selects the pod."""
        if self.cls.spread:
            return self.cls.spread
        owner = self.cls.controller_selector or LabelSelector()
        served = self.cluster.services.selected_labels(self.cls.namespace, self.cls.labels)
        clashes = tuple(
            Requirement(key=key, operator="In", values=(value,))
            for key, value in served.items()
            if owner.match_labels.get(key, value) != value
        )
        selector = LabelSelector(
            match_labels=served | owner.match_labels, match_expressions=owner.match_expressions + clashes
        )
        if selector.is_empty:
            return ()
        query, listed = PodQuery(selector, [self.cls.namespace]), self.profile.default_constraints
        return tuple(Spread(source, query, ()) for source in (SYSTEM_CONSTRAINTS if listed is None else listed))

    def _with_every_key(self, *, hard: bool) -> Mask:
        nodes = self.index.present
        # The built-in default constraints do not require their keys, as a cluster may have no zones.
        if self.cls.spread or self.profile.default_constraints is not None:
            for rule in self.constraints:
                if rule.hard == hard:
                    nodes &= self.index.domains(rule.topology_key).labelled
        return nodes

    def counted_nodes(self, rule: Spread) -> Mask:
        return self._included_nodes(rule) & self.index.domains(rule.topology_key).labelled

    def _included_nodes(self, rule: Spread) -> Mask:
        nodes = self._with_every_key(hard=rule.hard)
        if rule.source.node_affinity_policy != "Ignore":
            nodes &= self.incoming.selected_nodes
        if rule.source.node_taints_policy == "Honor":
            nodes &= ~self.incoming.barred_by_taints
        return nodes

    def _tally(self, rule: Spread, key: str | None, nodes: Mask, missing: str | None = None) -> Tally:
        # An empty selector counts no pod, except those that a dry run adds or takes away.
        selector = rule.query.selector
        least = Presence.SUPPOSED if selector is not None and selector.is_empty else Presence.RUNNING
        return self.cluster.tally(self.cluster.pod_index.counts([rule.query], least), key, nodes, missing)

    def counts(self, rule: Spread) -> SpreadCounts:
        tally = self._tally(rule, rule.topology_key, self.counted_nodes(rule)).current()
        domains = zip(tally.domains.values, tally.domains.masks, strict=True)
        counts = dict(sorted((value, tally.at(own.bit_length() - 1)) for value, own in domains if own & tally.counted))
        return SpreadCounts(rule, counts, max(tally.levels, default=0) - _minimum(rule, tally))

    def checks(self) -> Iterator[Check]:
        for rule in self.constraints:
            if rule.hard:
                tally = self._tally(rule, rule.topology_key, self.counted_nodes(rule))
                own = int(rule.selects(self.cls))
                yield Check(messages.SPREAD_LABEL, ~tally.domains.labelled, partial(_missing, rule))
                yield Check(messages.SPREAD, partial(_too_full, rule, tally, own), partial(_skew, rule, tally, own), 0)

    @cached_property
    def _soft(self) -> list[tuple[Spread, Tally]]:
        return [(rule, self._scored_tally(rule)) for rule in self.constraints if not rule.hard]

    def _scored_tally(self, rule: Spread) -> Tally:
        domains = self.index.domains(rule.topology_key)
        # For the hostname key, a node is scored by its own pods, whatever its label value and the policies.
        if rule.topology_key == HOSTNAME:
            return self._tally(rule, None, self.index.present & domains.labelled)
        # With the built-in defaults, pods on nodes without the label count in the domain whose value is empty.
        return self._tally(rule, rule.topology_key, self._included_nodes(rule), "" if domains.with_value("") else None)

    @cached_property
    def _scorable(self) -> Mask:
        return self._with_every_key(hard=False)

    @cached_property
    def _labelled(self) -> list[Mask]:
        return [self.index.domains(rule.topology_key).labelled for rule, _ in self._soft]

    def ranks(self) -> bool:
        return bool(self._soft)

    def raw_scores(self, nodes: Mask) -> Levels | None:
        if not self._soft:
            return None
        nodes &= self._scorable
        sizes = [
            nodes.bit_count() if rule.topology_key == HOSTNAME else len(tally.domains.split(nodes))
            for rule, tally in self._soft
        ]
        return self._raw_scores_with(nodes, sizes)

    def raw_scores_in(self, samples: NodeSamples) -> Sequence[Levels] | None:
        nodes = samples.feasible & self._scorable
        most = min(samples.size, nodes.bit_count())
        sizes = []
        for rule, tally in self._soft:
            if rule.topology_key == HOSTNAME:
                sizes.append(range(max(0, samples.size - (samples.feasible ^ nodes).bit_count()), most + 1))
            else:
                domains = tally.domains.split(nodes)
                certain = sum(not samples.can_avoid(domain) for domain in domains)
                sizes.append(range(certain, min(most, len(domains)) + 1))
        if math.prod(map(len, sizes)) > _MOST_FORMS:
            return None
        forms = (self._raw_scores_with(nodes, chosen) for chosen in product(*sizes))
        return list({tuple(form.items()): form for form in forms}.values())

    def _raw_scores_with(self, nodes: Mask, sizes: Sequence[int]) -> Levels:
        """The raw scores. `sizes` has, for each constraint, the number of domains among the nodes being scored."""
        exact = {0.0: nodes} if nodes else {}
        for (rule, tally), labelled, size in zip(self._soft, self._labelled, sizes, strict=True):
            per_pod, allowance = math.log(size + 2), float(rule.source.max_skew - 1)
            levels = tally.current().levels
            points = [(count * per_pod + allowance, holders & labelled) for count, holders in levels.items()]
            exact = added(exact, [*points, (allowance, labelled)])
        rounded: Levels = {}
        for score, holders in exact.items():
            whole = int(score + 0.5)
            rounded[whole] = rounded.get(whole, 0) | holders
        return rounded

    @staticmethod
    def normalise(raw: int, lowest: int, highest: int) -> int:
        return MAX_SCORE * (highest + lowest - raw) // highest if highest else MAX_SCORE


def _minimum(rule: Spread, tally: Tally) -> int:
    return min(tally.levels) if tally.size >= (rule.source.min_domains or 1) else 0


def _too_full(rule: Spread, tally: Tally, own: int) -> Mask:
    levels = tally.current().levels
    most = _minimum(rule, tally) + rule.source.max_skew - own
    # A domain with no counted node has a count of 0. That exceeds the limit only when a dry run makes it negative.
    nodes = tally.domains.labelled ^ tally.spanned if most < 0 else 0
    for count, holders in levels.items():
        if count > most:
            nodes |= holders
    return nodes


def _missing(rule: Spread, node: int) -> list[Evidence]:
    return [(rule.path, MissingLabel(rule))]


def _skew(rule: Spread, tally: Tally, own: int, node: int) -> list[Evidence]:
    minimum, domains = _minimum(rule, tally.current()), tally.domains
    emptiest = tally.levels.get(minimum, 0) & tally.counted
    facts = Skew(
        rule, domains.value_of(node), tally.at(node), own, minimum, domains.values_of(emptiest), emptiest, tally.size
    )
    return [(rule.path, facts)]
