"""The policies that keep a spread constraint from counting nodes which its pods cannot use."""

from collections.abc import Iterator

from podplan._analyses.fix.edit import Edit, Loss
from podplan._analyses.fix.target import Target, spread_named


def propose(target: Target) -> Iterator[Edit]:
    if not (target.question.hangs or target.question.about_skew):
        return
    spreads = target.hard_spreads
    if target.question.disturbs or any(node.spec.taints for node in target.nodes):
        counting = {path: one for path, one in spreads.items() if one.node_taints_policy != "Honor"}
        yield target.edit(
            f"Set nodeTaintsPolicy: Honor on {spread_named(counting)}, to leave out cordoned, lost or tainted nodes.",
            Loss.NOTHING,
            {(*path, "nodeTaintsPolicy"): "Honor" for path in counting},
            "Pods that are placed while a node is out stay where they are when it returns.",
        )
    counting = {path: one for path, one in spreads.items() if one.node_affinity_policy == "Ignore"}
    yield target.edit(
        f"Set nodeAffinityPolicy: Honor on {spread_named(counting)}, to leave out nodes that the pods may not use.",
        Loss.A_DETAIL,
        {(*path, "nodeAffinityPolicy"): "Honor" for path in counting},
    )
