"""Random placement rules for a pod: node affinity, tolerations, pod affinity and topology spread."""

from conformance.builders import PREFERRED, REQUIRED
from conformance.decisions.vocabulary import (
    NAMESPACE_LABELS,
    NODE_LABELS,
    POD_LABELS,
    TAINTS,
    TOPOLOGY_KEYS,
    random_expression,
    random_selector,
)
from conformance.dice import Dice
from conformance.plane.client import Json


def node_affinity(dice: Dice, node_names: list[str]) -> Json:
    affinity: Json = {}
    if dice.chance(0.6):
        affinity[REQUIRED] = {"nodeSelectorTerms": [node_term(dice, node_names) for _ in dice.times(1, 3)]}
    if dice.chance(0.6):
        affinity[PREFERRED] = [
            {"weight": dice.randint(1, 100), "preference": node_term(dice, node_names)} for _ in dice.times(1, 3)
        ]
    return affinity


def node_term(dice: Dice, node_names: list[str]) -> Json:
    term: Json = {}
    if dice.chance(0.8):
        term["matchExpressions"] = [_node_expression(dice) for _ in range(dice.one(1, 1, 2))]
    if dice.chance(0.1 if term else 0.8):
        term["matchFields"] = [
            {"key": "metadata.name", "operator": dice.one("In", "In", "NotIn"), "values": [name]}
            for name in dice.sample([*node_names, "no-such-node"], dice.one(1, 1, 1, 2))
        ]
    return term


def _node_expression(dice: Dice) -> Json:
    if dice.chance(0.2):
        return {"key": "generation", "operator": dice.one("Gt", "Lt"), "values": [dice.one("2", "4", "5", "11")]}
    return random_expression(dice, NODE_LABELS)


def toleration(dice: Dice) -> Json:
    if dice.chance(0.12):
        return {"operator": "Exists", **dice.sometimes(0.6, effect=dice.choice(TAINTS)["effect"])}
    taint = dice.choice(TAINTS)
    by_value = {"value": taint["value"], **dice.sometimes(0.5, operator="Equal")}
    built = {"key": taint["key"], **dice.one(by_value, {"operator": "Exists"})}
    built |= dice.sometimes(0.7, effect=taint["effect"])
    if built.get("effect") == "NoExecute":
        built |= dice.sometimes(0.4, tolerationSeconds=dice.one(0, 60))
    return built


def pod_affinity(dice: Dice, namespaces: list[str], required: float) -> Json:
    """The value of `podAffinity` or `podAntiAffinity`; `required` is the chance of a hard term."""
    affinity: Json = {}
    if dice.chance(required):
        affinity[REQUIRED] = [_pod_term(dice, namespaces) for _ in range(dice.one(1, 1, 1, 2))]
    if not affinity or dice.chance(0.4):
        affinity[PREFERRED] = [
            {"weight": dice.randint(1, 100), "podAffinityTerm": _pod_term(dice, namespaces)} for _ in dice.times(1, 2)
        ]
    return affinity


def _pod_term(dice: Dice, namespaces: list[str]) -> Json:
    term: Json = {"topologyKey": dice.choice(TOPOLOGY_KEYS)}
    term |= dice.sometimes(0.95, labelSelector=random_selector(dice, POD_LABELS))
    term |= dice.sometimes(0.2, namespaces=dice.some(namespaces))
    by_name = {"matchLabels": {"kubernetes.io/metadata.name": dice.choice(namespaces)}}
    term |= dice.sometimes(0.2, namespaceSelector=dice.one({}, by_name, random_selector(dice, NAMESPACE_LABELS)))
    for field, key in zip(("matchLabelKeys", "mismatchLabelKeys"), _unselected_keys(dice, term), strict=False):
        term |= dice.sometimes(0.2, **{field: [key]})
    return term


def _unselected_keys(dice: Dice, rule: Json) -> list[str]:
    """The API server refuses a key that is both in `matchLabelKeys` and in the selector."""
    if "labelSelector" not in rule:
        return []
    selector = rule["labelSelector"]
    used = {*selector.get("matchLabels", ()), *(each["key"] for each in selector.get("matchExpressions", ()))}
    return dice.some([key for key in POD_LABELS if key not in used], 2, 2)


def spread_constraints(dice: Dice, labels: dict[str, str]) -> list[Json]:
    constraints = [_spread_constraint(dice, labels) for _ in range(dice.one(1, 1, 2, 2, 3))]
    return list({(each["topologyKey"], each["whenUnsatisfiable"]): each for each in constraints}.values())


def _spread_constraint(dice: Dice, labels: dict[str, str]) -> Json:
    constraint: Json = {
        "topologyKey": dice.choice(TOPOLOGY_KEYS),
        "maxSkew": dice.one(1, 1, 1, 2, 3),
        "whenUnsatisfiable": dice.one("DoNotSchedule", "ScheduleAnyway"),
    }
    own = {"matchLabels": {"app": labels.get("app", "web")}}
    constraint |= dice.sometimes(0.95, labelSelector=dice.one(own, own, random_selector(dice, POD_LABELS)))
    constraint |= dice.sometimes(0.3, nodeAffinityPolicy=dice.one("Honor", "Ignore", "Ignore"))
    constraint |= dice.sometimes(0.3, nodeTaintsPolicy=dice.one("Honor", "Honor", "Ignore"))
    if keys := _unselected_keys(dice, constraint):
        constraint |= dice.sometimes(0.3, matchLabelKeys=dice.some(keys))
    if constraint["whenUnsatisfiable"] == "DoNotSchedule":
        constraint |= dice.sometimes(0.25, minDomains=dice.randint(1, 5))
    return constraint
