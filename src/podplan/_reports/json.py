"""Results as JSON."""

import msgspec

from podplan._reports.summary import Policy
from podplan._results import Record, Report


def render(report: Report, policy: Policy) -> str:
    return render_json(report)


def render_json(answer: Record) -> str:
    return msgspec.json.format(msgspec.json.encode(answer), indent=2).decode() + "\n"
