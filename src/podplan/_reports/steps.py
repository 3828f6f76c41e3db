"""A trace, short enough to read."""

from itertools import groupby

from podplan._reports.page import Cell, Page
from podplan._results import TraceStep
from podplan._wording import counted, listed

_DEPLOY = "deploy"
_FIRST_ROWS = 5
_LAST_ROWS = 8
_SHORTEST_FOLD = 3


def draw_steps(page: Page, trace: tuple[TraceStep, ...], *, spell_out_deploy: bool) -> None:
    rows: list[list[Cell]] = []
    for stage, run in groupby(trace, key=lambda step: step.stage):
        steps = list(run)
        texts = [_deploy_summary(steps)] if stage == _DEPLOY and not spell_out_deploy else _folded(steps)
        rows += [[(stage if position == 0 else "", "dim"), text] for position, text in enumerate(texts)]
    if len(rows) > _FIRST_ROWS + _LAST_ROWS + 1:
        left_out = counted(len(rows) - _FIRST_ROWS - _LAST_ROWS, "more step")
        rows[_FIRST_ROWS:-_LAST_ROWS] = [["", (f"... {left_out} (-o json and -o html have them all)", "dim")]]
    page.table(rows, indent=4)


def _deploy_summary(steps: list[TraceStep]) -> str:
    placed = [group for step in steps for group in step.pods if group.node is not None]
    pods = sum(group.count for group in placed)
    if pods <= 0:
        return steps[-1].text
    nodes = len({group.node for group in placed})
    return f"{counted(pods, 'pod')} {'is' if pods == 1 else 'are'} placed on {counted(nodes, 'node')}"


def _folded(steps: list[TraceStep]) -> list[str]:
    texts = []
    for _, run in groupby(steps, key=lambda step: (step.action, step.workload)):
        first, *rest = run
        if len(rest) + 1 < _SHORTEST_FOLD:
            texts += [step.text for step in (first, *rest)]
            continue
        nodes = dict.fromkeys(step.node for step in rest if step.node)
        texts.append(f"{first.text} (and {len(rest):,} more like it{f', on {listed(nodes)}' if nodes else ''})")
    return texts
