"""The kind of a workload is asked in few places, so that adding a kind touches few."""

import ast

from podplan._engine.workloads.registry import CONTROLLERS
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.workloads import Controller
from tests.support.files import ROOT

SOURCE = ROOT / "src" / "podplan"
WORKLOAD_KINDS = {name for name, kind in KINDS.items() if issubclass(kind, Controller)}
OWN_FILES = {"deployment", "deployment_status", "replica_set", "stateful_set", "daemon_set", "job", "cron_job"}
OWN_FILES |= {"rollout", "rollout_premises", "rollout_references", "rollout_strategy"}


def names_a_kind(node):
    word = node.value if isinstance(node, ast.Constant) else getattr(node, "id", getattr(node, "attr", ""))
    return isinstance(word, str) and word.partition("/")[0] in WORKLOAD_KINDS


def asks_for_a_kind(tree):
    """Whether a kind stands in an `isinstance`, a comparison, a `case`, a table's keys or a string."""
    for node in ast.walk(tree):
        is_question = isinstance(node, ast.Compare | ast.MatchClass | ast.Dict | ast.Constant) or (
            isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "issubclass")
        )
        if is_question and any(map(names_a_kind, ast.walk(node))):
            return True
    return False


def test_few_files_ask_what_kind_a_workload_is():
    asking = [
        str(path.relative_to(SOURCE))
        for path in SOURCE.rglob("*.py")
        if not path.is_relative_to(SOURCE / "_servers/sandbox/api") and path.stem not in OWN_FILES
        if asks_for_a_kind(ast.parse(path.read_text()))
    ]
    assert 0 < len(asking) <= 15, asking


def test_every_kind_has_a_controller():
    assert {kind.kind for kind in CONTROLLERS} >= WORKLOAD_KINDS
