"""Holds what real histories showed against the verdicts of `podplan.check`."""

import tempfile
import traceback
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import podplan
from conformance.histories.history import History, Observation
from conformance.recordings import write_objects

Verdicts = dict[tuple[str, str], str]
"""By workload and rule."""

NO_RESULT = "no result"
COLUMNS = ("never", "tested", "broken", "always", "possible", "unguarded", "unknown", NO_RESULT)


def write_input(history: History, folder: Path) -> tuple[list[Path], Path]:
    """The paths and the cluster file that `check` is given."""
    case = history.case
    paths = [write_objects(folder / "manifests.json", case.manifests)] if case.manifests else []
    return paths, write_objects(folder / "cluster.json", history.dump or case.cluster)


def ask_podplan(history: History, budget: float | None, failed_only: bool) -> Verdicts | str:
    """Gives the traceback if podplan fails, since one crash must not end a run of hundreds."""
    workloads = sorted({each.workload for each in history.failures}) if failed_only else []
    rules = sorted({each.rule for each in history.failures} - {"displaced"}) if failed_only else []
    if not (rules if failed_only else history.trials):
        return {}
    with tempfile.TemporaryDirectory() as folder:
        paths, cluster = write_input(history, Path(folder))
        try:
            report = podplan.check(
                *paths,
                workloads=workloads,
                only=rules,
                cluster=cluster,
                kube_version=history.kube_version,
                budget=budget,
            )
        except Exception:
            return traceback.format_exc(limit=-2)
    if report.interrupted:
        raise KeyboardInterrupt
    return {(result.workload, result.rule): result.verdict for result in report.results}


def up_to_first_failure(history: History, observations: list[Observation]) -> list[Observation]:
    """Failures of one workload in one step are all its first."""
    first = {failure.workload: failure.step for failure in reversed(history.failures)}
    return [each for each in observations if each.step <= first.get(each.workload, each.step)]


@dataclass
class Tally:
    histories: int = 0
    steps: int = 0
    by_rule: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    cases: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By what is notable about them."""

    def add(self, history: History, verdicts: Verdicts) -> list[Observation]:
        """Gives the failures that break a `never`."""
        name, broken = history.case.name, []
        self.histories += 1
        self.steps += len(history.steps)
        if history.cut_short:
            self.cases["cut short"].append(name)
        tried = {(each.workload, each.rule) for each in up_to_first_failure(history, history.trials)}
        for (workload, rule), verdict in verdicts.items():
            if verdict == "never":
                self.by_rule[rule].update(never=1, tested=int((workload, rule) in tried))
        first = up_to_first_failure(history, history.failures)
        for failure in history.failures:
            verdict, where = verdicts.get((failure.workload, failure.rule), NO_RESULT), f"{name} {failure.rule}"
            if failure not in first:
                if verdict == "never":
                    self.cases["later"].append(where)
                continue
            column = "broken" if verdict == "never" else verdict
            self.by_rule[failure.rule][column] += 1
            self.cases[column].append(where)
            if verdict == "never":
                broken.append(failure)
        return broken

    def __str__(self) -> str:
        rows = {**dict(sorted(self.by_rule.items())), "all": sum(self.by_rule.values(), Counter[str]())}
        lines = [
            f"{self.histories} histories, {self.steps} steps",
            f"{'':18}{'verdicts of never':^33}{'other failures, by verdict':^55}".rstrip(),
        ]
        lines.append(f"{'':18}" + "".join(f"{column:>11}" for column in COLUMNS))
        lines += [f"{rule:18}" + "".join(f"{row[column]:11}" for column in COLUMNS) for rule, row in rows.items()]
        for title, key in (
            ("broken nevers", "broken"),
            ("failures where the verdict was unguarded", "unguarded"),
            ("failures where the rule had no result", NO_RESULT),
            ("nevers that failed only after another failure of the workload", "later"),
            ("histories cut short", "cut short"),
            ("inputs on which podplan failed", "error"),
        ):
            cases = self.cases[key]
            lines.append(f"{title}: {len(cases)}" + (f" ({', '.join(dict.fromkeys(cases))})" if cases else ""))
        return "\n".join(lines)
