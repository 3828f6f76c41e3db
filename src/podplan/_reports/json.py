"""Results as JSON."""

import msgspec

from podplan._results import Record


def render_json(answer: Record) -> str:
    return msgspec.json.format(msgspec.json.encode(answer), indent=2).decode() + "\n"
