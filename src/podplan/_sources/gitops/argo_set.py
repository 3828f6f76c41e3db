"""The Applications that an ApplicationSet generates."""

from dataclasses import replace
from typing import Any

from podplan._sources.gitops.argo_generators import generate, kind_of
from podplan._sources.gitops.argo_templates import filled
from podplan._sources.gitops.declaration import Declaration
from podplan._sources.manifests.loose import mapping_at, mapping_in, merged, text_at


def applications(declared: Declaration, generator: Any) -> list[Declaration]:
    """The Applications of one of the set's generators."""
    own = _without_blanks(mapping_at(generator, kind_of(generator), "template"))
    template = {
        "object": merged(mapping_at(declared.spec, "template"), own),
        "patch": text_at(declared.spec, "templatePatch"),
    }
    header = {"kind": "Application", "metadata": {"namespace": declared.namespace}}
    return [
        replace(
            declared,
            raw=merged(merged(one["object"], mapping_in(one["patch"], "templatePatch")), header),
            prefix=("spec", "template"),
            gaps=[],
        )
        for one in filled(declared, template, generate(declared, generator))
    ]


def _without_blanks(template: dict[str, Any]) -> dict[str, Any]:
    """A generator's own template must spell out required fields, and those that it leaves blank override nothing."""
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value for key, value in template.items() if value
    }
