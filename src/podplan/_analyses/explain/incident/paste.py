"""Reads pasted text: a bare message, `kubectl get events`, `kubectl events` or `kubectl describe pod`."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import pairwise

from podplan._analyses.explain.incident import glossary
from podplan._analyses.explain.incident.account import Account, Statement
from podplan._analyses.explain.incident.patterns import NUMBER, fields_of, loose, pattern
from podplan._analyses.explain.result import Speaker
from podplan._kube.scheduling import messages

ASSIGNED = "Successfully assigned {pod} to {node}"
_OPENINGS: dict[str, Speaker] = {
    messages.UNAVAILABLE: "scheduler",
    ASSIGNED: "scheduler",
    glossary.NO_SCALE_UP: "cluster-autoscaler",
    glossary.SCALE_UP.removesuffix("{error}"): "cluster-autoscaler",
    glossary.NOMINATED.removesuffix("{error}"): "karpenter",
    **dict.fromkeys(glossary.NO_PURCHASE, "karpenter"),
    glossary.OVER_QUOTA.removesuffix("{error}"): "api-server",
    glossary.NO_EVICTION: "api-server",
}
_REASONS: dict[str, Speaker] = {
    "FailedScheduling": "scheduler",
    "FailedScaleUp": "cluster-autoscaler",
    "FailedCreate": "api-server",
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_LONGEST_MESSAGE = 50_000

_LOOKALIKES = str.maketrans("\u2018\u2019\u201c\u201d\u00a0\u2502|", "''\"\"   ", "\ufeff\u200b")
_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|^(?: ?>)+ ?|^ *```\w*$|```|\\+(?=[\"'])|(?<=\w)'(?='\w)", re.M)
_NAME = r"[a-z0-9][a-z0-9.-]*"
_AGE = r"(?:(?:\d{1,4}[smhdy]){1,3}|<unknown>|<invalid>)"
_REPEATS = r"(?:\s+\(x\d+\s+over\s+[^)]*\))?"
_NAMED = re.compile(r"Name:[ \t]+(\S+(?:\n\S+)??)\s+Namespace:")
_DESCRIPTION = re.compile(rf"^(?=[ \t]*+{_NAMED.pattern.replace('(', '(?:', 1)})", re.M)
_PROMPT = r"^.{0,120}?\b(?:kubectl|oc|k)(?: +\S+){0,6}? +(?:describe|get|events|drain)\b"
_COMMAND = re.compile(f"(?={_PROMPT})", re.M)
_TYPE = r"\b(?:Normal|Warning)\s+[A-Z]\w+\s"
_SHELL = r"[ \t]*+(?:\S.{0,80})?[$%\u276f] *$|\S{1,40}@.{1,160}[$%#] |\$ |PS .{0,160}>"
_ROW = re.compile(rf"^(?=.{{0,120}}?(?:{_TYPE}|LAST SEEN)|[ \t]*+$|{_SHELL})", re.M)
_GAP_IN_A_MESSAGE = re.compile(
    r"(?:(?<=[^.\s])(?!\s*+0/)|(?<=preemption:)|(?<=\.)(?=\s*+(?:preemption:|no new claims))) *+\n *+\n\s*+"
)
"""Some chat programs put a blank line after each line."""
_COLUMNS = re.compile(
    rf"\b({'|'.join(_REASONS)})\b:?\s+(?:{_AGE}{_REPEATS}\s+\S+\s+|\w+/\S+\s+(?:\S+, \S+\s\s+)?)?(?=\S)"
)
_OBJECT = re.compile(rf"\bpods?/({_NAME})", re.I)
_NAMESPACE_COLUMN = re.compile(rf"\s*(?!{_AGE}\s)({_NAME})\s+{_AGE}{_REPEATS}\s+(?:Normal|Warning)\b")


def read_paste(text: str) -> list[Account]:
    """An account of each pod that the text tells of. It is empty if the text is something else."""
    text = _DECORATION.sub("", html.unescape("\n".join(text.splitlines())).translate(_LOOKALIKES))
    accounts: dict[tuple[str, str], Account] = {}
    for output in _COMMAND.split(text):
        asked = _asked_for(output)
        for block in _DESCRIPTION.split(output):
            namespace, name = asked
            if _DESCRIPTION.match(block):
                described = _described(block)
                namespace = "".join(described.get("Namespace", ())[:1])
                name = "" if "Pod Template" in described else "".join(_NAMED.findall(block)[0].split())
                if "Node" in described:
                    accounts[namespace, name] = Account(namespace, name, described=described)
            rows = _ROW.split(_GAP_IN_A_MESSAGE.sub("\n", block))
            for head, statement in (found for row in rows for found in _statements(row)):
                key = _subject(head, namespace, name)
                accounts.setdefault(key, Account(*key)).statements.append(statement)
    return _merged(list(accounts.values()))


def _merged(accounts: list[Account]) -> list[Account]:
    """An account that lacks a namespace, or a name too, joins the only fuller one that it can belong to."""
    kept: list[Account] = []
    full = [one for one in accounts if one.name and one.namespace]
    by_name = defaultdict(list, {"": full or [one for one in accounts if one.name]})
    for one in full:
        by_name[one.name].append(one)
    for account in accounts:
        hosts = by_name[account.name]
        is_of_a_pod = all(one.speaker != "api-server" for one in account.statements)
        if len(hosts) == 1 and hosts[0] is not account and is_of_a_pod:
            hosts[0].statements += account.statements
        else:
            kept.append(account)
    return kept


def statement_of(reason: str, message: str, time: float | None) -> Statement | None:
    """The statement in an Event object, or None if it is about something other than placement."""
    found = next(_statements(f"{reason} {message}"), None)
    return found and Statement(found[1].speaker, found[1].text, None, time, found[1].node)


def moment(text: str) -> float | None:
    """The first RFC 3339 time in the text."""
    if found := re.search(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)", text):
        with suppress(ValueError):
            return datetime.fromisoformat(found[0]).timestamp()
    return None


def _asked_for(output: str) -> tuple[str, str]:
    """The namespace and the pod in the command that the output starts with."""
    command = output.partition("\n")[0] if _COMMAND.match(output) else ""
    flag = re.compile(rf" (?:-n|--namespace)[ =]*({_NAME})")
    namespace = flag.search(command)
    name = re.search(rf"(?:describe +(?:pods?|po)[ /]+|involvedObject\.name=)({_NAME})", flag.sub("", command))
    return namespace[1] if namespace else "", name[1] if name else ""


def _described(block: str) -> dict[str, list[str]]:
    """The values under each heading. A request is under `Requests.RESOURCE`, and a deeper line continues a value."""
    values: dict[str, list[str]] = defaultdict(list)
    above: list[tuple[int, str]] = []
    for line in block.partition("Events:")[0].splitlines():
        words, indent = line.strip(), len(line) - len(line.lstrip())
        while words and above and above[-1][0] >= indent:
            above.pop()
        parent = above[-1][1] if above else ""
        if heading := re.match(r"([\w ./-]+):(?:\s+|$)", words):
            above.append((indent, heading[1]))
            key = f"Requests.{heading[1]}" if parent == "Requests" else heading[1]
            if not parent or parent == "Requests" or key == "ClaimName":
                values[key] += [value] if (value := words[heading.end() :]) not in ("", "<none>") else []
        elif words and parent:
            values[parent].append(words)
    return dict(values)


@cache
def _opening() -> re.Pattern[str]:
    return re.compile(_any_of(*_OPENINGS, f"{messages.PREEMPTION} {messages.UNAVAILABLE}"), re.I)


@cache
def _lone_clause() -> re.Pattern[str]:
    wordings = (wording for term in (*glossary.SCHEDULER, *glossary.PREEMPTION) for wording in term.wordings)
    return re.compile(rf"(?:{NUMBER} )?(?:{_any_of(*wordings)})")


def _any_of(*templates: str) -> str:
    return re.sub(r"\(\?P<\w+>", "(?:", "|".join(map(loose, templates)))


def _statements(row: str) -> Iterator[tuple[str, Statement]]:
    """Each message in a row of a table or a paragraph, and the text before it."""
    starts = [
        (found.start(), speaker)
        for found in _opening().finditer(row)
        for opening, speaker in _OPENINGS.items()
        if pattern(opening).fullmatch(found[0])
    ]
    if not starts and (columns := _COLUMNS.search(row)):
        starts = [(columns.end(), "karpenter" if "karpenter" in columns[0] else _REASONS[columns[1]])]
    elif not starts and not re.search(_TYPE, row) and (lone := _lone_clause().search(row)):
        starts = [(lone.start(), "scheduler")]
    heads = [0, *(row.rfind("\n", before, start) + 1 or start for (before, _), (start, _) in pairwise(starts))]
    for (start, speaker), head_start, end in zip(starts, heads, [*heads[1:], len(row)], strict=False):
        head, text = row[head_start:start], row[start:end][:_LONGEST_MESSAGE].rstrip()
        if (quote := head[-1:]) and quote in "\"'`":
            text = re.split(rf"{quote}(?:[,}}]|\s*$)", text)[0] if speaker == "scheduler" else text.rstrip(quote)
        age = "".join(re.findall(r"(?<!\S)(?:\d{1,4}[smhdy]){1,3}(?!\S)", head)[-1:])
        time = -sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(\w)", age)) if age else moment(head)
        bound = pattern(ASSIGNED).match(text)
        yield head, Statement(speaker, text, age or None, time, fields_of(bound)["node"] if bound else "")


def _subject(head: str, namespace: str, name: str) -> tuple[str, str]:
    """The namespace and name of the pod that a row is about. The last two arguments are what its surroundings say."""
    if column := _NAMESPACE_COLUMN.match(head):
        namespace = column[1]
    if named := _OBJECT.search(head.replace("\n", "")):
        name = named[1]
    return namespace, name
