"""The values that a release has, and where its templates read them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.merging import nested
from podplan._analyses.fix.values.chart import Chart, charts_at
from podplan._analyses.fix.values.settings import given_values
from podplan._sources.manifests.loose import mapping_at, merged, text_at
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import Release

ValuePath = tuple[str, ...]

_REFERENCE = re.compile(r"\.Values((?:\)?\.\w+)+)")
_FIELD = re.compile(r'[."](\w+)')
_ACTION = re.compile(r"\{\{.*?\}\}", re.DOTALL)


class Use(NamedTuple):
    template: str
    line: int


class Catalogue:
    def __init__(self, release: Release) -> None:
        charts = charts_at(release.path)
        self.given = given_values(release)
        self.values: Raw = reduce(merged, [*map(_defaults, charts), self.given], {})
        self.templates = {name: lines for chart in charts for name, lines in chart.templates.items()}
        self.uses: defaultdict[ValuePath, list[Use]] = defaultdict(list)
        """Where a template names each value in full."""
        for chart in charts:
            for path, use in _uses(chart):
                self.uses[path].append(use)
        actions = (action for lines in self.templates.values() for action in _ACTION.findall("\n".join(lines)))
        self.fields = {name for action in actions for name in _FIELD.findall(action)}
        """Every key that a template reads, from whichever map."""
        self.paths = list(dict.fromkeys([*paths_in(self.values), *self.uses]))

    def templates_of(self, source: Source) -> list[str]:
        """The template that the object came from. A post-renderer drops that name, and then each of its kind counts."""
        named = [name for name in self.templates if (source.template or "").replace("\\", "/").endswith(f"/{name}")]
        if named:
            return [max(named, key=len)]
        kind = re.compile(rf"kind: *[\"']?{re.escape(text_at(source.raw, 'kind'))}\b")
        return [name for name, lines in self.templates.items() if any(map(kind.match, lines))]

    def lines_at(self, use: Use, before: int, after: int) -> list[str]:
        return self.templates[use.template][max(0, use.line - before) : use.line + after + 1]


def paths_in(values: Any, path: ValuePath = ()) -> Iterator[ValuePath]:
    for key, value in values.items() if isinstance(values, dict) else ():
        yield (*path, key)
        yield from paths_in(value, (*path, key))


def _defaults(chart: Chart) -> Raw:
    own = {key: value for key, value in chart.defaults.items() if key != "global"}
    return merged(nested(chart.prefix, own), {"global": mapping_at(chart.defaults, "global")})


def _uses(chart: Chart) -> Iterator[tuple[ValuePath, Use]]:
    for name, lines in chart.templates.items():
        for number, line in enumerate(lines):
            for reference in _REFERENCE.findall(line):
                path = tuple(reference.replace(")", "").split(".")[1:])
                yield path if path[0] == "global" else (*chart.prefix, *path), Use(name, number)
