"""Flux's substitution of `${variables}` in what kustomize prints."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from podplan._errors import InputError
from podplan._sources.manifests.loose import at, mapping_in
from podplan._sources.manifests.units import Overlay

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_TOKEN = re.compile(r"\$\$|\$\{|\}")
_EXPRESSION = re.compile(r"(#?)(\w+)(:[-=?+]|[-=]|\^\^?|,,?|##?|%%?|/[/#%]?|:|)(.*)", re.DOTALL)
_SEPARATOR = re.compile(r"^---\n", re.MULTILINE)


def substituted(output: bytes, overlay: Overlay) -> bytes:
    documents = _SEPARATOR.split(output.decode(errors="replace"))
    try:
        done = [one if _is_exempt(one) else expand(one, overlay.variables or {}) for one in documents]
    except (ValueError, RecursionError) as error:
        raise InputError.of(f"Flux could not substitute its variables: {error}", file=str(overlay.path)) from None
    return "---\n".join(done).encode(errors="replace")


def _is_exempt(document: str) -> bool:
    if _SWITCH not in document:
        return False
    raw = mapping_in(document)
    return any(at(raw, "metadata", where, _SWITCH) == "disabled" for where in ("labels", "annotations"))


def expand(text: str, variables: Mapping[str, str]) -> str:
    """The text with each `${…}` evaluated. `$$` is a dollar sign, and `$name` stays. Raises ValueError."""
    open_texts, done = [""], 0
    for token in _TOKEN.finditer(text):
        open_texts[-1] += text[done : token.start()]
        done = token.end()
        if token[0] == "${":
            open_texts.append("")
        elif token[0] == "}" and len(open_texts) > 1:
            value = _evaluate(open_texts.pop(), variables)
            open_texts[-1] += value
        else:
            open_texts[-1] += token[0][0]
    if len(open_texts) > 1:
        raise ValueError(f"${{{open_texts[1][:30]} has no closing brace")
    return open_texts[0] + text[done:]


def _evaluate(expression: str, variables: Mapping[str, str]) -> str:
    parsed = _EXPRESSION.fullmatch(expression)
    if parsed is None or (parsed[4] and not parsed[3]):
        raise ValueError(f"${{{expression[:60]}}} is not a variable; write $${{…}} to keep it")
    length, name, operator, argument = parsed.groups()
    value = variables.get(name, "")
    return str(len(value)) if length else _apply(value, operator, argument)


def _apply(value: str, operator: str, argument: str) -> str:
    match operator:
        case ":-" | ":=" | "-" | "=" | ":?" | ":+":
            # Flux treats all of these as a default, unlike a shell.
            return value or argument
        case "^" | "^^" | "," | ",,":
            end = len(value) if len(operator) == 2 else 1
            return (value[:end].upper() if "^" in operator else value[:end].lower()) + value[end:]
        case "#" | "##":
            cuts = [cut for cut in range(len(value) + 1) if fnmatchcase(value[:cut], argument)] or [0]
            return value[cuts[0 if operator == "#" else -1] :]
        case "%" | "%%":
            cuts = [cut for cut in range(len(value) + 1) if fnmatchcase(value[cut:], argument)] or [len(value)]
            return value[: cuts[-1 if operator == "%" else 0]]
        case ":":
            start, _, length = argument.partition(":")
            return value[int(start) :][: int(length) if length else None]
        case "/" | "//" | "/#" | "/%":
            old, new = (*(part.replace("\\/", "/") for part in re.split(r"(?<!\\)/", argument, maxsplit=1)), "")[:2]
            pattern = {"/#": "^{}", "/%": r"{}\Z"}.get(operator, "{}").format(re.escape(old))
            return re.sub(pattern, lambda _: new, value, count=0 if operator == "//" else 1)
    return value
