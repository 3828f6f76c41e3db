"""TaintToleration: hard taints exclude a node, and `PreferNoSchedule` ones count against it."""

from collections.abc import Iterator
from functools import cached_property

from podplan._kube.cluster.masks import EVERY_NODE, Mask
from podplan._kube.objects.node import Taint
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.levels import Levels, added, within
from podplan._kube.scheduling.plugin import HARD_EFFECTS, MAX_SCORE, Check, Plugin
from podplan._kube.scheduling.reasons import UntoleratedTaint
from podplan._kube.versions import Behaviour


class TaintToleration(Plugin):
    def checks(self) -> Iterator[Check]:
        if self.incoming.barred_by_taints:
            yield Check(
                messages.TAINTED if self.version.has(Behaviour.TAINT_NOT_NAMED) else self._name_taint,
                self.incoming.barred_by_taints,
                lambda node: [((), UntoleratedTaint(taint)) for taint in self._barring(node)],
            )

    def _barring(self, node: int) -> list[Taint]:
        taints = self.index.known[node].spec.taints
        return [taint for taint in taints if taint.effect in HARD_EFFECTS and taint in self.incoming.untolerated]

    def _name_taint(self, node: int) -> str:
        taint = self._barring(node)[0]
        return messages.TAINTED_WITH.format(key=taint.key, value=taint.value)

    @cached_property
    def _soft_taints(self) -> Levels:
        levels = {0: EVERY_NODE}
        for taint, nodes in self.incoming.untolerated.items():
            if taint.effect == "PreferNoSchedule":
                levels = added(levels, [(1, nodes)])
        return levels

    def ranks(self) -> bool:
        return len(self._soft_taints) > 1

    def raw_scores(self, nodes: Mask) -> Levels:
        return within(self._soft_taints, nodes)

    @staticmethod
    def normalise(raw: int, lowest: int, highest: int) -> int:
        return MAX_SCORE - MAX_SCORE * raw // (highest or 1)
