"""Finds the object that a reference means, among those of the same cluster."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from podplan._sources.manifests.loose import list_at, real, text_at
from podplan._sources.manifests.parts import Part
from podplan._sources.manifests.units import File

MAKERS_OF_SECRETS = ("ExternalSecret", "SealedSecret")
_INSTALLERS = ("Kustomization", "HelmRelease")


class Catalogue:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._entries: dict[tuple[str, str], list[tuple[str | None, Part, dict[str, Any]]]] = defaultdict(list)
        self._installers: dict[Part, set[tuple[str, str, str]]] = defaultdict(set)
        self._folders = {root: _folder_of(root) for root in {part.root for part in parts}}
        for part in parts:
            for source in (*part.sources, *part.encrypted):
                self._add(part, source.raw)

    def _add(self, part: Part, raw: Any) -> None:
        kind, name = text_at(raw, "kind"), text_at(raw, "metadata", "name")
        namespace = text_at(raw, "metadata", "namespace") or (part.unit.namespace if part.unit else None)
        self._entries[kind, name].append((namespace, part, raw))
        if kind in _INSTALLERS:
            self._installers[part.root].add((kind, namespace or "", name))
        if kind in MAKERS_OF_SECRETS:
            self._entries["Secret", text_at(raw, "spec", "target", "name") or name].append((namespace, part, raw))
        if kind == "ArtifactGenerator":
            for artifact in list_at(raw, "spec", "artifacts"):
                self._entries["ExternalArtifact", text_at(artifact, "name")].append((namespace, part, raw))

    def find(self, kind: str, namespace: str, name: str, asker: Part) -> tuple[dict[str, Any] | None, bool]:
        """The object, and whether it is settled: one from elsewhere may yet give way to one that is not rendered yet.

        For an ExternalArtifact, or a Secret that an operator makes, the object is the one that has it made.
        """
        entries = [
            (part, raw)
            for written, part, raw in self._entries.get((kind, name), ())
            if written in (namespace, None) and _destination(part) == _destination(asker)
        ]
        # A Secret that is written down is a stand-in for the one that an operator makes.
        entries = [(part, raw) for part, raw in entries if raw["kind"] == kind] or entries
        if own := [raw for part, raw in entries if part.root is asker.root]:
            return own[-1], True
        here = self._folders[asker.root]
        if beside := [raw for part, raw in entries if self._folders[part.root] == here]:
            return beside[-1], True
        ranked: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for part, raw in entries:
            there = self._folders[part.root]
            depth = len(list(takewhile(bool, map(eq, here, there))))
            if not self._are_rivals(here[: depth + 1], there[: depth + 1]):
                ranked[depth].append(raw)
        nearest = ranked[max(ranked)] if ranked else []
        return (nearest[0] if nearest and all(raw == nearest[0] for raw in nearest) else None), False

    def _are_rivals(self, one: tuple[str, ...], other: tuple[str, ...]) -> bool:
        """Whether two folders side by side install the same thing, as clusters/staging and clusters/production do."""
        return len(one) == len(other) and not self._installed_under(one).isdisjoint(self._installed_under(other))

    def _installed_under(self, folder: tuple[str, ...]) -> set[tuple[str, str, str]]:
        roots = (root for root in self._installers if self._folders[root][: len(folder)] == folder)
        return {installer for root in roots for installer in self._installers[root]}


def _destination(part: Part) -> str | None:
    return part.unit.destination if part.unit else None


def _folder_of(root: Part) -> tuple[str, ...]:
    path = real(root.unit.path if root.unit else Path())
    return (path.parent if isinstance(root.unit, File) else path).parts
