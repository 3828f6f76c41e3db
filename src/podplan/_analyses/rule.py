"""What a rule of `check` or of `audit` tells the user about itself."""

from typing import NamedTuple

from podplan._results import Level


class Rule(NamedTuple):
    name: str
    level: Level
    summary: str
    explanation: str
    remedy: str
