"""Judges where the pods are, by the rules' definitions and with none of podplan's code."""

import math
from collections import Counter

from conformance.builders import REQUIRED, ZONE, taint
from conformance.plane.client import Json, namespace_of
from conformance.scenarios.steps import UNREACHABLE


def is_live(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Pending", "Running")


def is_crashing(pod: Json) -> bool:
    return any("waiting" in each["state"] for each in pod["status"].get("containerStatuses", ()))


def stays_on_a_lost_node(pod: Json) -> bool:
    tolerations = _tolerations_of(pod, taint(UNREACHABLE, effect="NoExecute"))
    # The taint manager goes by the first that matches.
    return bool(tolerations) and "tolerationSeconds" not in tolerations[0]


def crowding(own: list[Json], nodes: list[Json]) -> dict[str, str | None]:
    """For each outage rule that applies, how it fails, or None."""
    if len(own) < 2:
        return {}
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}
    hosts = Counter(pod["spec"]["nodeName"] for pod in own)
    zones = Counter(zone_of[host] for host in hosts.elements())
    share = math.ceil(len(own) / len(set(zone_of.values())))
    return {
        "node-outage": str(dict(hosts)) if len(hosts) == 1 else None,
        "zone-outage": str(dict(zones)) if max(zones.values()) > share else None,
    }


def hard_spread(pod: Json) -> list[Json]:
    """The constraints that count the pod itself."""
    return [rule for rule in _hard_constraints(pod) if _counts(rule, pod, pod)]


def excess_skew(pod: Json, pods: list[Json], nodes: list[Json]) -> str | None:
    """Describes a constraint of this pod whose skew is above its maxSkew."""
    for rule in hard_spread(pod):
        domain_of = {
            node["metadata"]["name"]: node["metadata"]["labels"][rule["topologyKey"]]
            for node in nodes
            if _is_counted(node, rule, pod)
        }
        counts = dict.fromkeys(domain_of.values(), 0)
        for other in pods:
            if other["spec"].get("nodeName") in domain_of and is_live(other) and _counts(rule, pod, other):
                counts[domain_of[other["spec"]["nodeName"]]] += 1
        if counts and max(counts.values()) - min(counts.values()) > rule["maxSkew"]:
            return f"{counts}, where maxSkew is {rule['maxSkew']}"
    return None


def _hard_constraints(pod: Json) -> list[Json]:
    rules = pod["spec"].get("topologySpreadConstraints", ())
    return [rule for rule in rules if rule["whenUnsatisfiable"] == "DoNotSchedule"]


def _counts(rule: Json, pod: Json, other: Json) -> bool:
    own = pod["metadata"]["labels"]
    wanted = rule["labelSelector"]["matchLabels"] | {key: own[key] for key in rule.get("matchLabelKeys", ())}
    return bool(namespace_of(pod) == namespace_of(other) and wanted.items() <= other["metadata"]["labels"].items())


def _is_counted(node: Json, rule: Json, pod: Json) -> bool:
    honoured = node["spec"].get("taints", ()) if rule.get("nodeTaintsPolicy") == "Honor" else ()
    required = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED)
    expressions = required["nodeSelectorTerms"][0]["matchExpressions"] if required else ()
    labels = node["metadata"]["labels"]
    return all(_tolerations_of(pod, each) for each in honoured) and all(
        (labels[each["key"]] in each["values"]) == (each["operator"] == "In") for each in expressions
    )


def _tolerations_of(pod: Json, tainted: Json) -> list[Json]:
    return [
        each
        for each in pod["spec"].get("tolerations", ())
        if each.get("key") in (None, tainted["key"])
        and each.get("effect") in (None, tainted["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == tainted.get("value", ""))
    ]
