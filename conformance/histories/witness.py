"""Turns the real cluster's state after each step into the rules' trials and failures."""

from dataclasses import dataclass

from conformance.histories import placement
from conformance.histories.history import SCALABLE, Observation
from conformance.histories.view import View
from conformance.plane.client import Client, Json
from conformance.scenarios import progress

DISPLACED = "displaced"
"""No rule's name: the workload is stuck after a step that neither deployed, grew nor rolled it."""


@dataclass
class Change:
    """What one step did to one workload."""

    deployed: bool = False
    rolled: bool = False
    grew: bool = False
    shrank: bool = False


class Preemptions:
    """Follows which pods were nominated for a node, and which were preempted there."""

    def __init__(self, api: Client) -> None:
        self._api = api
        self._nominees: list[Json] = []
        self._victims: list[Json] = []
        api.follow(progress.PODS, self._notice)

    def forget(self) -> None:
        self._nominees, self._victims = [], []

    def victims_of(self, workload: str) -> list[str]:
        if not self._victims:
            return []
        nominees = progress.by_workload(self._api, self._nominees[:])[workload]
        nodes = {pod["status"]["nominatedNodeName"] for pod in nominees}
        victims = [pod for pod in self._victims[:] if pod["spec"]["nodeName"] in nodes]
        highest = max((pod["spec"]["priority"] for pod in nominees), default=0)
        lower = [pod for pod in victims if pod["spec"]["priority"] < highest]
        return sorted(progress.by_workload(self._api, lower).keys() - {workload})

    def _notice(self, _event: str, pod: Json) -> None:
        if pod["status"].get("nominatedNodeName"):
            self._nominees.append(pod)
        if any(each.get("reason") == "PreemptionByScheduler" for each in pod["status"].get("conditions", ())):
            self._victims.append(pod)


class Witness:
    def __init__(self, nodes: list[Json], preemptions: Preemptions) -> None:
        self.steps: list[str] = []
        self.trials: list[Observation] = []
        self.failures: list[Observation] = []
        self.stuck: set[str] = set()
        """Nothing more is asked of these workloads."""
        self._nodes = nodes
        self._preemptions = preemptions
        self._rolled: set[str] = set()
        self._shrunk: set[str] = set()
        """Scaled down since their last rollout began."""

    def begin(self, step: str) -> None:
        self.steps.append(step)
        self._preemptions.forget()

    def saw(self, workload: str, rule: str, failure: str | None) -> None:
        self.trials.append(Observation(workload, rule, len(self.steps) - 1))
        if failure:
            self.failures.append(Observation(workload, rule, len(self.steps) - 1, failure))

    def at_rest(self, view: View, workloads: list[str], changes: dict[str, Change]) -> None:
        for workload in workloads:
            change, is_up = changes.get(workload, Change()), view.is_up(workload)
            rule = _rule_if_stuck(view, workload, change)
            if rule != DISPLACED or not is_up:
                self.saw(workload, rule, None if is_up else view.why_stuck(workload))
            if change.rolled:
                self.saw(workload, "rollout-preempts", ", ".join(self._preemptions.victims_of(workload)))
            if not is_up:
                self.stuck.add(workload)
            elif workload in changes and workload.startswith(SCALABLE):
                self._judge_placement(view, workload, change)

    def after_drain(self, before: View, after: View, node: str, left: set[str], workloads: list[str]) -> None:
        """`left` has the workloads whose pods could not be evicted."""
        known = {pod["metadata"]["uid"] for pod in before.all_pods}
        for workload in workloads:
            if node in before.hosts(workload) and not workload.startswith("DaemonSet"):
                self.saw(workload, "drain-blocked", f"a pod stays on {node}" if workload in left else None)
                new = [pod for pod in after.pods[workload] if pod["metadata"]["uid"] not in known]
                is_back = any(pod["spec"].get("nodeName") == node for pod in new)
                if is_back or workload not in left:
                    self.saw(workload, "drain-returns", f"a new pod is on {node}" if is_back else None)

    def after_zone_loss(self, before: View, after: View, lost: set[str], workloads: list[str]) -> None:
        for workload in workloads:
            if stranded := after.hosts(workload) & lost:
                self.saw(workload, "zone-recovery", f"pods are on {', '.join(sorted(stranded))}")
            elif not after.is_up(workload):
                self.saw(workload, "zone-recovery", after.why_stuck(workload))
            elif before.hosts(workload) & lost:
                self.saw(workload, "zone-recovery", None)

    def _judge_placement(self, view: View, workload: str, change: Change) -> None:
        if change.rolled:
            self._rolled.add(workload)
            self._shrunk.discard(workload)
        if change.shrank:
            self._shrunk.add(workload)
        own = view.pods[workload]
        if workload not in self._shrunk:
            for rule, failure in placement.crowding(own, self._nodes).items():
                self.saw(workload, rule, failure)
        after_rollout = (change.rolled or change.grew) and workload in self._rolled - self._shrunk
        if placement.hard_spread(own[0]) and (change.shrank or after_rollout):
            rule = "scale-down-skew" if change.shrank else "rollout-skew"
            self.saw(workload, rule, placement.excess_skew(own[0], view.all_pods, self._nodes))


def _rule_if_stuck(view: View, workload: str, change: Change) -> str:
    if change.rolled:
        # Once the last old pod has gone, it is only the larger size that does not fit.
        only_too_large = change.grew and not (change.deployed or view.is_up(workload) or view.has_old_pods(workload))
        return "scale-up-blocked" if only_too_large else "rollout-deadlock"
    if change.deployed:
        return "unschedulable"
    return "scale-up-blocked" if change.grew else DISPLACED
