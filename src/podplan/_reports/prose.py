"""A result as plain text, for formats whose readers show one message."""

from collections.abc import Sequence

from podplan._reports.escape import printable
from podplan._reports.summary import fix_notes, how_often, speaker
from podplan._results import Result
from podplan._wording import listed


def prose(result: Result, same_cause: Sequence[Result] = ()) -> str:
    lines = [f"{result.workload} ({how_often(result)}): {result.message}"]
    if same_cause:
        lines.append(f"The same cause is behind {listed((other.rule for other in same_cause), 9)}.")
    if result.scheduler_message:
        lines.append(f"{speaker(result.scheduler_message)} says: {result.scheduler_message}")
    for fix in result.fixes[:1]:
        lines += [f"{label}: {text}" for label, text in [("Fix", fix.summary), *fix_notes(fix)]]
    return "\n".join(map(printable, lines))
