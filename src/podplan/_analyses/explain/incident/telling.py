"""Turns an account into the clauses, events and commands of the answer."""

from collections.abc import Iterator, Sequence

from podplan._analyses.explain.incident import lookups
from podplan._analyses.explain.incident.account import Account
from podplan._analyses.explain.incident.blame import VOLUME_CAUSES, Blame
from podplan._analyses.explain.incident.clauses import Said
from podplan._analyses.explain.incident.glossary import SCHEDULER
from podplan._analyses.explain.result import Clause, Fetch, PodEvent

_HEADINGS = {
    "taint": "Tolerations",
    "node-affinity": "Node-Selectors",
    "spread": "Topology Spread Constraints",
    "spread-label": "Topology Spread Constraints",
    **dict.fromkeys(VOLUME_CAUSES, "ClaimName"),
}
_LACKS_THE_RULE = "The manifest has no such rule. The pod is of another revision, or got the rule at admission."


def clause_of(said: Said, account: Account | None, blame: Blame | None) -> Clause:
    is_cause = said.part not in ("preemption", "remark")
    return Clause(
        part=said.part,
        text=said.text,
        count=said.number,
        cause=said.cause,
        meaning=_meaning(said),
        notes=tuple(_notes(said, account, blame)) if is_cause else (),
        evidence=blame.evidence(said) if blame and is_cause else (),
    )


def events_of(account: Account) -> tuple[PodEvent, ...]:
    """Each distinct message once, the newest first."""
    events: dict[str, PodEvent] = {}
    latest = account.latest
    for one in account.newest_first:
        if not one.node:
            event = PodEvent(source=one.speaker, age=one.age, message=one.parsed.message, latest=one in latest)
            events.setdefault(event.message, event)
    return tuple(events.values())


def next_fetches(account: Account, clauses: Sequence[Said], *, has_whole_cluster: bool) -> tuple[Fetch, ...]:
    wanted = [lookup for one in clauses for lookup in (one.term.lookups if one.term else (lookups.POD,))]
    if not clauses:
        wanted = [lookups.EVENTS, lookups.POD] if not account.described else [lookups.POD]
    if not has_whole_cluster and not any(one.part == "refusal" for one in clauses):
        wanted.append(lookups.LIVE)
    return lookups.fetches(wanted, account.namespace, account.name)


def _meaning(said: Said) -> str | None:
    if said.term is None:
        return None
    if said.term in SCHEDULER and said.part == "preemption":
        return "This would still rule these nodes out after every pod of lower priority was evicted."
    if said.term in SCHEDULER and said.part == "node-groups":
        return "A new node of these groups would be ruled out for this reason, so none is added."
    return said.term.meaning.format_map(said.fields)


def _notes(said: Said, account: Account | None, blame: Blame | None) -> Iterator[str]:
    resource = said.fields.get("resource")
    heading = f"Requests.{resource}" if resource else _HEADINGS.get(said.cause or "", "")
    if account and said.part == "filter" and heading in account.described:
        # Every pod gets two tolerations that run out, and they say nothing about this one.
        values = [one for one in account.described[heading] if not one.endswith(":NoExecute op=Exists for 300s")]
        title = f"containers request {resource}" if resource else heading
        yield f"The pod's {title}: {'; '.join(values) or 'none of its own'}."
    if blame and blame.lacks_the_rule(said):
        yield _LACKS_THE_RULE
