"""Finds what the user has named on the command line."""

import difflib
from collections.abc import Collection, Iterable, Mapping

from podplan._engine.state.workload import Workload
from podplan._errors import InputError
from podplan._kube.objects.meta import Object
from podplan._kube.objects.workloads import Controller
from podplan._kube.ownership import Ownership
from podplan._wording import listed

_SHORT_KINDS = {"deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "rs": "replicaset"}


class NotFound(Exception):
    """Its message is the cause."""


def matching_ids(name: str, ids: Collection[str]) -> list[str]:
    """A workload is named by its id, as kubectl names it, or by its bare name."""
    if name in ids:
        return [name]
    *qualifiers, bare = name.split("/")
    kind = qualifiers[0].lower().removesuffix(".apps") if qualifiers else ""
    kind = _SHORT_KINDS.get(kind, kind).removesuffix("s")

    def fits(own_kind: str, namespace: str, own_name: str) -> bool:
        by_kind = kind == own_kind.lower() and qualifiers[1:] in ([], [namespace])
        return own_name == bare and (by_kind or qualifiers in ([], [namespace]))

    return [one for one in ids if fits(*one.split("/", 2))]


def full_id(name: str, objects: Iterable[Object]) -> str:
    """The id of the one controller that the name fits; otherwise the name as it is."""
    found = matching_ids(name, {obj.id: None for obj in objects if isinstance(obj, Controller)})
    return found[0] if len(found) == 1 else name


def workload_id(name: str, ids: Collection[str], ownership: Ownership) -> str:
    """The one of `ids` that the name means. A former id of a workload means that workload."""
    found = matching_ids(name, ids)
    if not found:
        current = {former: one for one in ids for former in ownership.former_ids(one)}
        found = list(dict.fromkeys(current[former] for former in matching_ids(name, current)))
    if len(found) > 1:
        raise NotFound(f"{name!r} could be {listed(found, joiner='or')}")
    if not found:
        raise no_such("workload", name, ids)
    return found[0]


def chosen_workloads(names: Iterable[str], workloads: Mapping[str, Workload], ownership: Ownership) -> list[Workload]:
    """Those that `--workload` names. Raises InputError."""
    try:
        return list(dict.fromkeys(workloads[workload_id(name, workloads, ownership)] for name in names))
    except NotFound as error:
        raise InputError.of(str(error), field="--workload") from error


def no_such(what: str, name: str, known: Collection[str]) -> NotFound:
    near = difflib.get_close_matches(name, known, n=1, cutoff=0.85)
    hint = f"did you mean {near[0]!r}?" if near else f"there are {listed(known, 6)}" if known else "there is none"
    return NotFound(f"no {what} {name!r}; {hint}")
