"""Which results fail the command."""

from dataclasses import dataclass

from podplan._results import Report, Result, Verdict

FAILING_VERDICTS: tuple[Verdict, ...] = ("always", "possible", "unguarded")
"""The verdicts that can fail the command, strongest first."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    fail_on: Verdict = "possible"
    strict: bool = False

    def fails(self, result: Result) -> bool:
        counted = FAILING_VERDICTS[: FAILING_VERDICTS.index(self.fail_on) + 1]
        return self._gates(result) and result.verdict in counted

    def undecided(self, result: Result) -> bool:
        """Whether the result is `unknown` for a rule that could have failed the command."""
        return self._gates(result) and result.verdict == "unknown"

    def fails_report(self, report: Report) -> bool:
        return any(map(self.fails, report.results)) or (self.strict and bool(report.not_checked))

    def _gates(self, result: Result) -> bool:
        return result.suppressed is None and (result.level == "error" or self.strict)
