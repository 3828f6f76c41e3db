"""A policy, with the document in which it is written: its own, or a ConfigMap."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from podplan._errors import InputError
from podplan._kube.descheduler.policy import Policy
from podplan._kube.descheduler.schema import DeschedulerPolicy
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._sources.descheduler.parsing import parse_policy
from podplan._sources.manifests.loose import mapping_in, text_at
from podplan._sources.manifests.source import Passage, Source

_BLOCK_HEADER = re.compile(r"[^\r\n]*:[ \t]*\|[^\r\n]*(?:\r\n?|\n)")


class ConfigMap(Object, frozen=True, kw_only=True):
    pass


@dataclass(frozen=True, eq=False)
class WrittenPolicy:
    holder: Source
    key: str | None
    """The entry of the ConfigMap's data. None for a bare policy."""
    source: Source
    """The policy's own fields and lines."""
    policy: Policy
    priorities: Mapping[str, int]
    namespace: str

    @property
    def object(self) -> Object:
        """What an edit to the policy changes."""
        if self.key is None:
            return DeschedulerPolicy()
        _, namespace, name = self.holder.id_in(self.namespace).split("/", 2)
        return ConfigMap(metadata=ObjectMeta(name=name, namespace=namespace))

    def edited(self, raw: dict[str, Any]) -> "WrittenPolicy":
        """With `raw` as the holder's content. The lines are still those of the original."""
        source = replace(self.source, raw=raw if self.key is None else mapping_in(text_at(raw, "data", self.key)))
        holder = replace(self.holder, raw=raw)
        return replace(self, holder=holder, source=source, policy=parse_policy(source, self.priorities))


def policy_source(holder: Source, key: str | None) -> Source:
    """The policy in the holder. Raises InputError if its YAML is broken."""
    if key is None:
        return holder
    path, passage = ("data", key), holder.passage
    entry = passage and passage.root.find((*holder.prefix, *path))
    header = _BLOCK_HEADER.match(holder.text, entry.start, entry.end) if entry else None
    try:
        raw = mapping_in(text_at(holder.raw, *path))
    except InputError as error:
        found, problem = error.problems[0], holder.problem(path, error.problems[0].cause)
        line = problem.line + (found.line or 0) if header and problem.line else problem.line
        raise InputError.of(problem.cause, file=problem.file, line=line, field=problem.field) from None
    if not (passage and entry and header):
        return holder.within(path, raw)
    # The lines of a literal block are a document of their own.
    return replace(holder, raw=raw, passage=Passage(passage.text, (header.end(), entry.end)), prefix=())
