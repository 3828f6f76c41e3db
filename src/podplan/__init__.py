"""podplan: terraform plan for Kubernetes pod placement.

Only the names in `__all__` are public. They are imported on first use, which keeps the command line's start fast.
"""

import importlib
from typing import TYPE_CHECKING

from podplan._errors import InputError

if TYPE_CHECKING:
    from podplan._analyses.explain.result import Explanation
    from podplan._api import audit, check, explain, outage, plan, simulate
    from podplan._results import OutageReport, Outcome, Plan, Report, Result, Simulation

__all__ = [
    "Explanation",
    "InputError",
    "OutageReport",
    "Outcome",
    "Plan",
    "Report",
    "Result",
    "Simulation",
    "audit",
    "check",
    "explain",
    "outage",
    "plan",
    "simulate",
]

_HOMES = {
    "podplan._api": ("audit", "check", "explain", "outage", "plan", "simulate"),
    "podplan._analyses.explain.result": ("Explanation",),
    "podplan._results": ("OutageReport", "Outcome", "Plan", "Report", "Result", "Simulation"),
}

if not TYPE_CHECKING:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'podplan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
