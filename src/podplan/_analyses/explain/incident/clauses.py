"""Cuts a message into its clauses, and looks each one up."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from podplan._analyses.explain.incident import glossary
from podplan._analyses.explain.incident.glossary import Term
from podplan._analyses.explain.incident.patterns import NUMBER, fields_of, loose, one_line, pattern
from podplan._analyses.explain.result import Part, Speaker
from podplan._kube.scheduling import messages

_END = r"""(?=\s*+(?:[.,'"`]|\Z)| *\n|  |\t)"""
_COUNT = re.compile(rf"\s*({NUMBER})\s*(?=[A-Za-z])")
_NEXT_CLAUSE = re.compile(rf",(?=\s*{NUMBER}\s*[A-Za-z])")
_SENTENCE_END = re.compile(r"""\.(?=[\s'"`]|\Z)""")
_AFTER_THE_MESSAGE = re.compile(r"""\.+ *\n|\.*(?:  |\t|['"`])""")
_REMARK = re.compile(rf"(?={loose(messages.NOTHING_TO_DEALLOCATE)})")
_NO_SCALE_UP = pattern(glossary.NO_SCALE_UP, r"\s*(?:\([^)]*\))?\s*:?")


class Said(NamedTuple):
    """A clause, unwrapped. `term` is None if podplan does not know it."""

    part: Part
    text: str
    number: int | None = None
    """How many nodes, or node groups, it is about."""
    term: Term | None = None
    fields: Mapping[str, str] = {}

    @property
    def cause(self) -> str | None:
        return self.term.cause if self.term else None


class Parsed(NamedTuple):
    message: str
    """The message on one line, without whatever followed it in the paste."""
    clauses: tuple[Said, ...]
    total: int | None = None
    """How many nodes the cluster had."""


def parse(speaker: Speaker, text: str) -> Parsed:
    if speaker == "scheduler":
        return _of_scheduler(text)
    if speaker == "cluster-autoscaler" and (start := _NO_SCALE_UP.match(text)):
        if clauses := tuple(_counted("node-groups", text[start.end() :], (*glossary.NODE_GROUPS, *glossary.SCHEDULER))):
            return Parsed(f"{glossary.NO_SCALE_UP}: {_joined(clauses)}", clauses)
        text = glossary.NO_SCALE_UP
    if speaker == "karpenter":
        opening = next(filter(None, (pattern(one).match(text) for one in glossary.NO_PURCHASE)), None)
        pieces = text[opening.end() if opening else 0 :].split(";")
        clauses = tuple(_containing("node-pools", piece, glossary.NODE_POOLS) for piece in pieces if piece.strip())
    elif speaker == "cluster-autoscaler":
        clauses = (_containing("node-groups", text, glossary.NODE_GROUPS),)
    else:
        clauses = (_containing("refusal", text, glossary.REFUSALS),)
    return Parsed(one_line(text), clauses)


def look_up(part: Part, text: str, terms: Iterable[Term]) -> tuple[Said, str] | None:
    """The longest known clause at the start of the text, and the text after it."""
    matches = [
        (found, term, wording)
        for term in terms
        for wording in term.wordings
        if wording[0].lower() in (text[:1].lower(), "{") and (found := pattern(wording, _END).match(text))
    ]
    if not matches:
        return None
    found, term, wording = max(matches, key=lambda match: match[0].end())
    fields = fields_of(found)
    return Said(part, wording.format_map(fields), None, term, fields), text[found.end() :]


def _of_scheduler(text: str) -> Parsed:
    heading = pattern(messages.UNAVAILABLE)
    before, *after = pattern(messages.PREEMPTION).split(text, maxsplit=1)
    start = heading.match(before)
    filters, *remarks = _REMARK.split(before[start.end() if start else 0 :])
    clauses = list(_counted("filter", filters, glossary.SCHEDULER, is_last=not (remarks or after)))
    clauses += (clause for remark in remarks for clause in _counted("remark", remark, glossary.REMARKS))
    total = int(fields_of(start)["total"]) if start else None
    lead = "" if total is None else messages.UNAVAILABLE.format(total=total)
    message = f"{lead} {_joined(one for one in clauses if one.part == 'filter')}{'.' if start else ''}"
    message += f" {_joined(one for one in clauses if one.part == 'remark')}".rstrip()
    for rest in map(str.lstrip, after):
        again = heading.match(rest)
        terms = (*glossary.PREEMPTION, *glossary.SCHEDULER)
        tried = list(_counted("preemption", rest[again.end() if again else 0 :], terms))
        comma = "," if clauses and clauses[-1].part == "remark" else ""
        message += f"{comma} {messages.PREEMPTION} {lead if again else ''} {_joined(tried)}."
        clauses += tried
    return Parsed(one_line(message), tuple(clauses), total)


def _counted(part: Part, text: str, terms: tuple[Term, ...], *, is_last: bool = True) -> Iterator[Said]:
    """The clauses of a list such as `1 Insufficient cpu, 2 Too many pods.`"""
    pieces = _NEXT_CLAUSE.split(text)
    for position, piece in enumerate(pieces, 1):
        count = _COUNT.match(piece)
        piece = piece[count.end() if count else 0 :].lstrip()
        clause, rest = look_up(part, piece, terms) or _unknown(part, piece)
        if clause.text:
            yield clause._replace(number=int(count[1].replace("\n", "")) if count else None)
        ends_message = is_last and position == len(pieces)
        while words := rest.lstrip("., \n"):
            known = look_up("remark", words, glossary.REMARKS) or look_up(part, words, terms)
            if not known and ends_message and _AFTER_THE_MESSAGE.match(rest):
                break
            clause, rest = known or _unknown(part, words)
            yield clause


def _unknown(part: Part, text: str) -> tuple[Said, str]:
    end = _SENTENCE_END.search(text)
    cut = end.start() if end else len(text)
    return Said(part, one_line(text[:cut]).rstrip(",")), text[cut:]


def _containing(part: Part, text: str, terms: Iterable[Term]) -> Said:
    """For a program whose wording changes from release to release, a telling phrase anywhere in the clause counts."""
    term = next((term for term in terms if any(pattern(one).search(text) for one in term.wordings)), None)
    return Said(part, one_line(text), None, term)


def _joined(clauses: Iterable[Said]) -> str:
    text = "".join(f". {one.text}" if one.number is None else f", {one.number} {one.text}" for one in clauses)
    return text[2:]
