"""Compares podplan's decision with what the cluster has said."""

from collections import Counter
from collections.abc import Iterator

from podplan._analyses.explain.incident.account import Account
from podplan._analyses.explain.incident.clauses import Parsed, parse
from podplan._analyses.explain.result import Explanation
from podplan._kube.objects.pod import Pod
from podplan._sources.loaded import Loaded
from podplan._wording import counted, listed


def contradictions(decision: Explanation, account: Account, loaded: Loaded) -> tuple[str, ...]:
    """How the two differ, and then what may account for that. It is empty if they agree."""
    said = next((one.parsed for one in account.latest if one.speaker == "scheduler"), None)
    if account.node:
        if decision.feasible:
            return ()
        difference = f"The pod has been placed on {account.node}, and in the input no node takes it."
    elif decision.feasible:
        difference = (
            f"The cluster has found no node for the pod, and in the input {listed(decision.feasible)} would do."
        )
    elif said and _causes(said) != _causes(parse("scheduler", decision.message or "")):
        difference = "No node takes the pod in the input either, but the reasons or their counts are not the cluster's."
    else:
        return ()
    gaps = list(_gaps(decision, said, loaded)) or [
        "The cluster or the manifest may have changed since, or the cause is one that podplan does not model."
    ]
    return (difference, *gaps)


def other_placement(account: Account, pod: Pod) -> tuple[str, ...]:
    """How a paste and the input differ on whether the pod has a node. It is empty if they agree."""
    if pod.spec.node_name and not account.node:
        difference = f"In the paste the pod has no node, and in the input it is on {pod.spec.node_name}."
    elif account.node and pod.refusal:
        difference = f"In the paste the pod is on {account.node}, and its status in the input says that it has no node."
    else:
        return ()
    return difference, "One of the two is out of date, or tells of an earlier pod with the same name."


def _causes(message: Parsed) -> Counter[tuple[str | None, str | None]]:
    """What a message says, apart from the wording of its version."""
    causes: Counter[tuple[str | None, str | None]] = Counter()
    for clause in message.clauses:
        if clause.part == "filter" and clause.cause != "narrowed":
            causes[clause.cause, clause.fields.get("resource")] += clause.number or 1
    return causes


def _gaps(decision: Explanation, said: Parsed | None, loaded: Loaded) -> Iterator[str]:
    if loaded.assumed_cluster:
        yield "The input has no nodes, so podplan made some up."
    elif said and said.total not in (None, len(decision.nodes)):
        yield f"The cluster had {counted(said.total or 0, 'node')}, and the input has {len(decision.nodes):,}."
    pods = (*loaded.cluster.of(Pod), *loaded.manifests.of(Pod))
    namespaces = {pod.namespace for pod in pods if pod.spec.node_name and not pod.is_finished}
    if not namespaces:
        yield "The other pods are missing from the input, so every node looks empty."
    elif len(namespaces) == 1 and not loaded.whole_cluster:
        yield f"The input has only the pods of the namespace {min(namespaces)}. Those of others take room too."
    if unknown := [one.text for one in said.clauses if one.part == "filter" and not one.term] if said else []:
        yield f"The scheduler gives a reason that podplan does not know: {listed(unknown, 2)}."
