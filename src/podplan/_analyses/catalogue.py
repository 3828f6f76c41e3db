"""Every rule, and the meaning of every verdict."""

from podplan._analyses.audit.rules import FINDERS
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.plan.rules import APPLY_REFUSED
from podplan._analyses.rule import Rule
from podplan._results import Verdict

VERDICTS: dict[Verdict, str] = {
    "always": "in every run, after a deploy in input order",
    "possible": "in some run of some history",
    "unguarded": "in no run that was tried, but only scores or an unchecked premise prevent it",
    "never": "in no run of any history: this is proved from the hard rules",
    "unknown": "perhaps: neither a proof nor a bad state was found. This never counts as safe",
}


CHECK_RULES = tuple(QUESTIONS)
AUDIT_RULES = tuple(rule.name for rule in FINDERS)
PLAN_RULES = (APPLY_REFUSED.name,)
"""A plan asks those of `check` too."""
RULES_OF = {"check": CHECK_RULES, "audit": AUDIT_RULES, "plan": PLAN_RULES}
RULES: dict[str, Rule] = {
    rule.name: rule for rule in (*(one.rule for one in QUESTIONS.values()), *FINDERS, APPLY_REFUSED)
}
