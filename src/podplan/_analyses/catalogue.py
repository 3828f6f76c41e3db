"""Every rule, and the meaning of every verdict."""

from podplan._analyses.audit.rules import FINDERS
from podplan._analyses.check.rules import QUESTIONS
from podplan._analyses.rule import Rule
from podplan._results import Verdict

VERDICTS: dict[Verdict, str] = {
    "always": "in every run",
    "possible": "in some run on this cluster",
    "unguarded": "in no run on this cluster as it is, but only scores prevent it, so other load can bring it about",
    "never": "proved: the hard rules exclude it",
    "unknown": "the budget ran out first",
}


CHECK_RULES = tuple(QUESTIONS)
AUDIT_RULES = tuple(rule.name for rule in FINDERS)
RULES_OF = {"check": CHECK_RULES, "audit": AUDIT_RULES}
RULES: dict[str, Rule] = {rule.name: rule for rule in (*(one.rule for one in QUESTIONS.values()), *FINDERS)}
