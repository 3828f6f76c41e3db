"""Says why a document is not YAML, in terms of the mistake that was probably made."""

import re

import yaml

from podplan._sources.manifests.limits import TOO_DEEP
from podplan._sources.manifests.yaml_values import INVISIBLE, YamlError, invisible_character

_COMMENT = re.compile(r"\s*#")
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_INVISIBLE_SYNTAX = re.compile(rf"^[ -]*+(?:[\w./-]++:)? *+[{INVISIBLE}]", re.MULTILINE)
_UNQUOTED_TEMPLATE = re.compile(r"""^[^\n#"']*\{\{""", re.MULTILINE)
_ADVICE = {
    "mapping values are not allowed": "check the indentation, and quote a value that has `: ` in it",
    "did not find expected key": "check the indentation",
    "did not find expected '-'": "check the indentation",
    "block sequence entries are not allowed": "check the indentation",
    "could not find expected ':'": "a key needs a colon and a space after it",
}
UNRENDERED = "an unrendered {{ }} template; give podplan the chart's folder, or the output of `helm template`"


def explain(error: yaml.YAMLError | YamlError, document: str) -> tuple[int, str]:
    """The offset of the mistake in the document, and its cause."""
    offset, cause = _as_reported(error, document)
    line_start = document.rfind("\n", 0, offset) + 1
    line_end = len(document) if (end := document.find("\n", offset)) < 0 else end
    line = document[line_start:line_end]
    if "nesting depth" in cause:
        return offset, TOO_DEEP
    if line.startswith("Error: "):
        return offset, f"not a manifest, but the error of the command that was to make it: {line[7:200].strip()}"
    if conflict := _CONFLICT.search(document):
        return conflict.start(), "an unresolved merge conflict"
    if "{{" in line and not _COMMENT.match(line):
        return offset, UNRENDERED
    if isinstance(error, YamlError):
        return offset, cause
    if template := _UNQUOTED_TEMPLATE.search(document, 0, line_end):
        return template.start(), UNRENDERED
    if invisible := _INVISIBLE_SYNTAX.search(document, 0, line_end):
        return invisible.start(), invisible_character(invisible[0])
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return offset, "indented with a tab, which YAML forbids; use spaces"
    advice = next((f"; {advice}" for start, advice in _ADVICE.items() if cause.startswith(start)), "")
    return offset, f"not valid YAML: {cause}{advice}"


def _as_reported(error: yaml.YAMLError | YamlError, document: str) -> tuple[int, str]:
    if isinstance(error, YamlError):
        return error.offset, error.cause
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        # An open quote or a missing colon is noticed only later, so its start is the better place.
        scanning = isinstance(error, yaml.scanner.ScannerError) and "tab" not in str(error.problem)
        began = scanning or "flow" in str(error.context)
        mark = error.context_mark if began and error.context_mark else error.problem_mark
        return min(mark.index, len(document.rstrip())), " ".join(filter(None, (error.problem, error.context)))
    forbidden = yaml.reader.Reader.NON_PRINTABLE.search(document)
    if forbidden is None:
        return 0, "it cannot be read"
    return forbidden.start(), f"the control character U+{ord(forbidden[0]):04X} is not allowed"
