"""A trace, short enough to read."""

from itertools import groupby

from podplan._reports.page import Cell, Page
from podplan._results import TraceStep
from podplan._wording import counted, listed

_DEPLOY = "deploy"
_FIRST_ROWS = 7
_LAST_ROWS = 9
_SHORTEST_FOLD = 3
_STEPS_TOLD_IN_FULL = 8
# These actions follow from the others, so a long trace omits them. Placements and deletions decide a run.
_ROUTINE = frozenset(("scale-up", "scale-down", "create", "ready", "choose", "gone"))


def draw_steps(page: Page, trace: tuple[TraceStep, ...], *, spell_out_deploy: bool) -> None:
    rows: list[list[Cell]] = []
    for stage, run in groupby(trace, key=lambda step: step.stage):
        steps = list(run)
        texts = [_deploy_summary(steps)] if stage == _DEPLOY and not spell_out_deploy else _folded(_decisive(steps))
        rows += [[(stage if position == 0 else "", "dim"), text] for position, text in enumerate(texts)]
    if len(rows) > _FIRST_ROWS + _LAST_ROWS + 1:
        left_out = counted(len(rows) - _FIRST_ROWS - _LAST_ROWS, "more step")
        rows[_FIRST_ROWS:-_LAST_ROWS] = [["", (f"... {left_out} (-o json and -o html have them all)", "dim")]]
    page.table(rows, indent=4)


def _decisive(steps: list[TraceStep]) -> list[TraceStep]:
    """The steps worth showing. A final `create` step is kept, because it makes the pod that finds no node."""
    routine = _ROUTINE if len(steps) > _STEPS_TOLD_IN_FULL else ("choose",)
    last = steps[-1] if steps[-1].action == "create" else None
    return [step for step in steps if step.action not in routine or step is last] or steps


def _deploy_summary(steps: list[TraceStep]) -> str:
    placed = [group for step in steps for group in step.pods if group.node is not None]
    pods = sum(group.count for group in placed)
    if pods <= 0:
        return steps[-1].text
    nodes = len({group.node for group in placed})
    return f"{counted(pods, 'pod')} {'is' if pods == 1 else 'are'} placed on {counted(nodes, 'node')}"


def _folded(steps: list[TraceStep]) -> list[str]:
    texts = []
    for _, run in groupby(
        steps,
        key=lambda step: (step.action, step.workload, max((group.revision for group in step.pods), default=step.text)),
    ):
        first, *rest = run
        if len(rest) + 1 < _SHORTEST_FOLD:
            texts += [step.text for step in (first, *rest)]
            continue
        places = [group.node for step in rest for group in step.pods if group.node and group.count > 0]
        nodes = dict.fromkeys(places or (step.node for step in rest if step.node))
        pods = sum(abs(group.count) for step in rest for group in step.pods if group.count < 0) or len(rest)
        texts.append(f"{first.text}, then {pods:,} more{f' on {listed(nodes)}' if nodes else ''}")
    return texts
