import json
import shlex

import pytest
from msgspec.structs import replace

from conformance import recordings
from conformance.builders import node, nodes, pod, taint
from conformance.decisions.case import Answer, Case, Recording
from conformance.decisions.compare import Difference, Mismatch, first_difference
from conformance.decisions.recorder import real_scheduler
from conformance.decisions.shrink import shrunk

PLACED = Answer(
    feasible=["a", "b"],
    scores={"NodeResourcesFit": {"a": 90, "b": 80}},
    totals={"a": 90, "b": 80},
    chosen="a",
    best=["a"],
)


def test_random_decisions_agree_with_the_real_scheduler(server_programs, conformance):
    done = conformance("decisions", "--seeds", "0-19", "--out", "out")
    assert done.exit_code == 0, done.output
    assert "240 decisions" in done.output
    assert all(kind in done.output for kind in ("placed", "pending", "preempting"))


def test_a_wrong_answer_is_reported_with_a_command_that_shows_it(conformance, run_podplan, tmp_path):
    case = Case(name="seed-1", objects=nodes(1), probes=[pod("web")])
    wrong = Recording(kube_version="1.34.3", case=case, stored=case, answers=[Answer(feasible=["node-2"])])
    list(recordings.saving([wrong], tmp_path / "saved.jsonl"))
    done = conformance("decisions", "--replay", "saved.jsonl", "--out", "out")
    assert done.exit_code == 1
    assert "1 mismatches: 1 feasible" in done.output
    (command,) = [line for line in done.output.splitlines() if "podplan explain" in line]
    assert json.loads(run_podplan(*shlex.split(command)[1:], "-o", "json").stdout)["feasible"] == ["node-1"]


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("feasible", {"feasible": ["a"]}),
        ("NodeResourcesFit", {"scores": {"NodeResourcesFit": {"a": 90, "b": 81}}}),
        ("ImageLocality", {"scores": PLACED.scores | {"ImageLocality": {"a": 0, "b": 0}}}),
        ("totals", {"totals": {"a": 90, "b": 81}}),
        ("best", {"best": ["b"]}),
        ("message", {"message": "0/2 nodes are available"}),
        ("nominated", {"nominated": "a"}),
        ("victims", {"victims": ["default/web"]}),
        ("refused", {"refused": "bad"}),
    ],
)
def test_every_part_of_an_answer_is_compared(field, change):
    assert first_difference(PLACED, PLACED) is None
    assert first_difference(PLACED, replace(PLACED, **change)).field == field


def test_shrinking_keeps_only_what_a_mismatch_needs(server_programs):
    def wrong_about_taints(recording):
        if "untolerated" in (recording.answers[0].message or ""):
            yield Mismatch(0, "stored", Difference("message", "", ""))

    objects = [node("a", taints=[taint("spot")]), node("b", cpu="1"), pod("other", nodeName="b")]
    case = Case(name="taints", objects=objects, probes=[pod("web", requests={"cpu": "2"}, host_port=80)])
    with real_scheduler() as recorder:
        recording = recorder.record(case)
        smallest, _ = shrunk(recorder, recording, *wrong_about_taints(recording), wrong_about_taints)
    (kept,), (probe,) = smallest.case.objects, smallest.case.probes
    assert kept["spec"] == {"taints": [{"key": "spot", "effect": "NoSchedule"}]}
    assert probe["spec"] == {"containers": [{"name": "main", "image": "registry.example/app:1"}]}


def test_a_malformed_seed_is_a_usage_error(conformance):
    done = conformance("decisions", "--seeds", "9-3")
    assert done.exit_code == 2
    assert "'9-3' is neither a seed" in done.output
