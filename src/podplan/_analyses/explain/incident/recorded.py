"""What the input's own objects say about a pod: its status, and Event objects."""

from collections.abc import Iterable
from typing import Any

from podplan._analyses.explain.incident.account import Account, Statement
from podplan._analyses.explain.incident.paste import moment, statement_of
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.inventory import Inventory

_TIMES = ("series.lastObservedTime", "lastTimestamp", "deprecatedLastTimestamp", "eventTime")


def event_accounts(inventory: Inventory, pods: Iterable[Pod]) -> list[Account]:
    """The accounts in Event objects. Those of an earlier pod with the same name are left out."""
    uids = {(pod.namespace, pod.name): pod.metadata.uid for pod in pods}
    accounts: dict[tuple[str, str], Account] = {}
    for event in (source.raw for source in inventory.parsed_others if source.raw["kind"] == "Event"):
        kind, namespace, name, uid = (
            _text(event, f"involvedObject.{key}", f"regarding.{key}") for key in ("kind", "namespace", "name", "uid")
        )
        said = statement_of(_text(event, "reason"), _text(event, "message", "note"), moment(_text(event, *_TIMES)))
        if said and kind == Pod.kind and (not uid or uids.get((namespace, name)) in (None, "", uid)):
            accounts.setdefault((namespace, name), Account(namespace, name)).statements.append(said)
    return list(accounts.values())


def with_status(account: Account | None, pod: Pod) -> Account | None:
    """Adds the message in the pod's status as the newest. An older snapshot has none."""
    if not pod.refusal:
        return account
    statements = [one for one in account.statements if not one.node] if account else []
    if pod.refusal.message:
        statements.append(Statement("scheduler", pod.refusal.message, time=float("inf")))
    return Account(pod.namespace, pod.name, statements, account.described if account else {})


def _text(raw: Any, *fields: str) -> str:
    """The first of these dotted fields that holds text. Events are not validated, so any part may be missing."""
    values = (value_at(raw, tuple(field.split("."))) for field in fields)
    return next((value for value in values if value and isinstance(value, str)), "")
