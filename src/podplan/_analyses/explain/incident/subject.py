"""Decides which pod of a paste is meant, and which object of the input it is or came from."""

import re
from collections.abc import Mapping, Sequence

from podplan._analyses.explain.asked_pod import several_waiting
from podplan._analyses.explain.incident.account import Account
from podplan._analyses.names import matching_ids
from podplan._errors import InputError
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed

_LONGEST_PREFIX = 58


def choose(accounts: Sequence[Account], target: str | None) -> tuple[Account, list[str]]:
    """The account that `--pod` means, or else that of the one waiting pod; and the replicas that wait alike."""
    if target:
        *qualifiers, name = target.split("/")
        named = [one for one in accounts if one.name == name and _may_be_in(one, qualifiers)]
        replicas = [one for one in accounts if _is_of_a_replica(one, name) and _may_be_in(one, qualifiers)]
        is_workload = bool(qualifiers) and qualifiers[0] != Pod.kind and _names_a_kind(target)
        unnamed = [one for one in accounts if not one.name or (is_workload and len(accounts) == 1 and not one.node)]
        if not (named or replicas or unnamed):
            titles = listed((one.title for one in accounts), 6)
            raise InputError.of(f"the paste does not tell of {target!r}, but of {titles}", file="--pod")
        accounts = named or replicas or unnamed
    waiting = [one for one in accounts if not one.node]
    waiting = [one for one in waiting if one.name] or waiting
    if not waiting and len(accounts) > 1:
        raise InputError.of("every pod in the paste has a node; to see one's earlier events, name it with --pod")
    first, *others = waiting or accounts
    if any(_likeness(one) != _likeness(first) for one in others):
        raise several_waiting([one.title for one in waiting])
    return first, [one.title for one in others]


def object_of(account: Account, objects: Mapping[str, Object], inventory: Inventory) -> Pod | Controller | None:
    """The pod itself, or else the workload that gives its pods such names. It is None unless one fits best."""
    ranked: dict[tuple[bool, bool, int], list[Pod | Controller]] = {}
    for obj in objects.values():
        if isinstance(obj, Pod | Controller) and _could_be(account.name, obj):
            is_here = obj.namespace == account.namespace
            if is_here or not account.namespace or not value_at(inventory.source(obj).raw, ("metadata", "namespace")):
                ranked.setdefault((isinstance(obj, Pod), is_here, len(obj.name)), []).append(obj)
    best = ranked[max(ranked)] if ranked else []
    return best[0] if len(best) == 1 else None


def _is_of_a_replica(account: Account, workload: str) -> bool:
    """A pod that the API server refused has no name but the one that the refusal quotes."""
    if account.name:
        return account.name.startswith(f"{workload}-")
    return any(one.speaker == "api-server" and f'"{workload}-' in one.text for one in account.statements)


def _may_be_in(account: Account, qualifiers: list[str]) -> bool:
    is_a_kind = len(qualifiers) == 1 and _names_a_kind(f"{qualifiers[0]}/x")
    return not (account.namespace and qualifiers) or is_a_kind or qualifiers[-1] == account.namespace


def _names_a_kind(target: str) -> bool:
    kind = target.partition("/")[0]
    return kind[:1].isupper() or bool(matching_ids(f"{kind}/x", [f"{one}//x" for one in KINDS]))


def _likeness(account: Account) -> tuple[object, ...]:
    return account.namespace, account.name.rpartition("-")[0], [one.parsed.clauses for one in account.latest[:1]]


def _could_be(name: str, obj: Pod | Controller) -> bool:
    if isinstance(obj, Pod):
        return name == obj.name
    if obj.metadata.controller and not obj.has_ordinals:
        return False
    if obj.has_ordinals:
        return bool(re.fullmatch(rf"{re.escape(obj.name)}-\d+", name))
    if len(name) == _LONGEST_PREFIX + 5 and name.startswith(f"{obj.name}-"[:_LONGEST_PREFIX]):
        return True
    middle = r"-[a-z0-9]{1,10}" if obj.has_replica_sets else r"(-\d+){0,2}"
    return name.startswith(obj.name) and bool(re.fullmatch(rf"{middle}-[a-z0-9]{{5}}", name[len(obj.name) :]))
