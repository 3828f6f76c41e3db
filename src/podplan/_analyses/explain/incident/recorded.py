"""What the input's own objects say about a pod: its status, and Event objects."""

from collections.abc import Iterable
from typing import Any

from podplan._analyses.explain.incident.account import Account, Statement
from podplan._analyses.explain.incident.paste import moment, statement_of
from podplan._kube.objects.pod import Pod
from podplan._sources.manifests.inventory import Inventory

_SCHEDULED = "PodScheduled"
_TIMES = ("series.lastObservedTime", "lastTimestamp", "deprecatedLastTimestamp", "eventTime")


def is_refused(pod: Pod) -> bool:
    """Whether the pod's status says that the scheduler has not found it a node."""
    return any(one.type == _SCHEDULED and one.status == "False" for one in pod.status.conditions)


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


def with_status(account: Account | None, pod: Pod, inventory: Inventory) -> Account | None:
    """Adds the message in the pod's status as the newest. Snapshots and live clusters keep no such message."""
    if not is_refused(pod):
        return account
    conditions = inventory.source(pod).raw["status"]["conditions"]
    texts = [_text(one, "message") for one in conditions if _text(one, "type") == _SCHEDULED]
    statements = [Statement("scheduler", text, time=float("inf")) for text in texts if text]
    earlier = [one for one in account.statements if not one.node] if account else []
    return Account(pod.namespace, pod.name, [*earlier, *statements])


def _text(raw: Any, *fields: str) -> str:
    """The first of these dotted fields that holds text. Events are not validated, so any part may be missing."""
    for field in fields:
        value = raw
        for key in field.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value and isinstance(value, str):
            return value
    return ""
