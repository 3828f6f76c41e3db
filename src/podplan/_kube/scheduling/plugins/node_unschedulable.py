"""NodeUnschedulable: a cordoned node takes only pods that tolerate it."""

from collections.abc import Iterator

from podplan._kube.objects.labels import TAINT_UNSCHEDULABLE
from podplan._kube.objects.node import Taint
from podplan._kube.objects.selectors import tolerates
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, Plugin
from podplan._kube.scheduling.reasons import Cordoned

_CORDON = Taint(key=TAINT_UNSCHEDULABLE, effect="NoSchedule")


class NodeUnschedulable(Plugin):
    def checks(self) -> Iterator[Check]:
        if self.index.cordoned and not tolerates(self.cls.spec.tolerations, _CORDON):
            yield Check(messages.CORDONED, self.index.cordoned, lambda _: [((), Cordoned())])
