"""Flux's substitution of `${variables}` in what kustomize prints."""

import re
from fnmatch import fnmatchcase

from podplan._sources.manifests.loose import at, mapping_in
from podplan._sources.manifests.units import Overlay

_SWITCH = "kustomize.toolkit.fluxcd.io/substitute"
_TOKEN = re.compile(r"\$\$|\$\{|\}")
_EXPRESSION = re.compile(r"(#?)(\w+)(:[-=?+]|[-=]|\^\^?|,,?|##?|%%?|/[/#%]?|:|)(.*)", re.DOTALL)
# Unlike a shell, Flux takes all of these to give a default.
_DEFAULTS = (":-", ":=", "-", "=", ":?", ":+")
_SEPARATOR = re.compile(r"^---\n", re.MULTILINE)
UNKNOWN = re.compile(r"podplan-unknown-((?:[0-9a-f]{2})*)(?:-x)?")


def unknown(name: str) -> str:
    """The marker for a variable whose value is not known. It is a valid name wherever a chart may put it."""
    return f"podplan-unknown-{name.encode().hex()}-x"


def name_behind(text: str) -> str:
    """The name of the first unknown variable in the text."""
    marker = UNKNOWN.search(text)
    return bytes.fromhex(marker[1]).decode(errors="replace") if marker else ""


def substituted(output: bytes, overlay: Overlay) -> bytes:
    documents = _SEPARATOR.split(output.decode(errors="replace"))
    done = [one if _is_exempt(one) else _expand(one, overlay) for one in documents]
    return "---\n".join(done).encode(errors="replace")


def _is_exempt(document: str) -> bool:
    if _SWITCH not in document:
        return False
    raw = mapping_in(document)
    return any(at(raw, "metadata", where, _SWITCH) == "disabled" for where in ("labels", "annotations"))


def _expand(text: str, overlay: Overlay) -> str:
    """The text with each `${…}` evaluated. `$$` is a dollar sign, and `$name` stays, as does what is no variable."""
    open_texts, done = [""], 0
    for token in _TOKEN.finditer(text):
        open_texts[-1] += text[done : token.start()]
        done = token.end()
        if token[0] == "${":
            open_texts.append("")
        elif token[0] == "}" and len(open_texts) > 1:
            expression = open_texts.pop()
            try:
                open_texts[-1] += _evaluate(expression, overlay)
            except ValueError:
                open_texts[-1] += f"${{{expression}}}"
        else:
            open_texts[-1] += token[0][0]
    return "${".join(open_texts) + text[done:]


def _evaluate(expression: str, overlay: Overlay) -> str:
    parsed = _EXPRESSION.fullmatch(expression)
    if parsed is None or (parsed[4] and not parsed[3]):
        raise ValueError(expression)
    length, name, operator, argument = parsed.groups()
    value = (overlay.variables or {}).get(name)
    if value is None:
        value = "" if operator in _DEFAULTS and not overlay.more_variables else unknown(name)
    if UNKNOWN.search(value):
        return value
    if operator in _DEFAULTS:
        return value or argument
    return str(len(value)) if length else _apply(value, operator, argument)


def _apply(value: str, operator: str, argument: str) -> str:
    match operator:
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
