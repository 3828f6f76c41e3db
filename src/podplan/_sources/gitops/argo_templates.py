"""Fills in an ApplicationSet's templates. Go templates are left to helm, which has the same engine and functions."""

import json
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from podplan._errors import InputError
from podplan._sources.gitops.declaration import Declaration, Gap
from podplan._sources.manifests.loose import mapping_in, text_at
from podplan._sources.manifests.programs import helm

_ACTION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_OWN_FUNCTION = re.compile(r'"(?:[^"\\]|\\.)*"|(?<![\w.$])(normalize)\b')
_DRIVER = """
{{- define "normalize" }}{{ regexReplaceAll "[^a-z0-9.-]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- $input := .Files.Get "input.json" | fromJson }}
texts:
{{- range $parameters := $input.parameters }}
{{- range $number := until (int $input.count) }}
- {{ include (printf "templates/templates/_%d.tpl" $number) $parameters | toJson }}
{{- end }}
{{- end }}
"""
_REMEDY = "check the output of `argocd appset generate -o yaml`"


def filled(declared: Declaration, template: Any, parameters: Sequence[Mapping[str, Any]]) -> list[Any]:
    """The template, once for each set of parameters."""
    texts: list[str] = []
    _mapped(template, texts.append)
    texts = list(dict.fromkeys(texts))
    if declared.spec.get("goTemplate") and texts and parameters:
        rows = _by_helm(texts, parameters)
    else:
        rows = [[_replaced(text, flattened(one)) for text in texts] for one in parameters]
    strict = "missingkey=error" in str(declared.spec.get("goTemplateOptions"))
    if strict and any("<no value>" in text for row in rows for text in row):
        raise Gap("its template uses a parameter that its generator does not give; correct one of them")
    return [_mapped(template, dict(zip(texts, row, strict=True)).__getitem__) for row in rows]


def flattened(value: Any, prefix: str = "") -> dict[str, str]:
    """The parameters under dotted names, as templates without `goTemplate` see them."""
    if not isinstance(value, Mapping | list):
        return {prefix[:-1]: text_at(value)}
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    return {name: text for key, item in items for name, text in flattened(item, f"{prefix}{key}.").items()}


def _replaced(text: str, parameters: Mapping[str, str]) -> str:
    return _ACTION.sub(lambda action: parameters.get(action[1].strip(), action[0]), text)


def _mapped(value: Any, change: Callable[[str], Any]) -> Any:
    """The value, with `change` applied to each text and key that holds a template."""
    if isinstance(value, Mapping):
        return {_mapped(key, change): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) and "{{" in value else value


def _by_helm(texts: list[str], parameters: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    with tempfile.TemporaryDirectory(prefix="podplan-") as folder:
        chart = Path(folder)
        (chart / "templates").mkdir()
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: templates, version: 1.0.0}")
        (chart / "input.json").write_text(json.dumps({"parameters": parameters, "count": len(texts)}))
        (chart / "templates" / "all.yaml").write_bytes(_DRIVER.encode())
        for number, text in enumerate(texts):
            (chart / "templates" / f"_{number}.tpl").write_bytes(_ACTION.sub(_for_helm, text).encode())
        try:
            done = mapping_in(helm(["template", folder], chart))["texts"]
        except InputError as error:
            said = error.problems[0].cause.rpartition(".tpl")[2].partition(" Use --debug")[0].strip(':)0123456789" ')
            raise Gap(f"its Go template could not be filled in by helm ({said}); {_REMEDY}") from None
    return [done[start : start + len(texts)] for start in range(0, len(done), len(texts))]


def _for_helm(action: re.Match[str]) -> str:
    return _OWN_FUNCTION.sub(lambda word: f'include "{word[1]}"' if word[1] else word[0], action[0])
