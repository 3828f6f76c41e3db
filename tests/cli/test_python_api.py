import json
import re

import msgspec
import pytest

import podplan
from conformance.builders import deployment
from tests.support.cli import EXAMPLES, invoke

DEADLOCK = EXAMPLES / "rollout-deadlock.yaml"
DOCUMENTED = re.findall(
    r"```python\n(.*?)```\s+```text\n(.*?)```", (EXAMPLES.parent / "docs/python-api.md").read_text(), re.S
)


@pytest.mark.parametrize("number", range(3))
def test_the_documented_examples(number, capsys, monkeypatch):
    code, printed = DOCUMENTED[number]
    monkeypatch.chdir(EXAMPLES.parent)
    exec(code, {})
    assert capsys.readouterr() == (printed, "")


@pytest.mark.parametrize(
    ("name", "answer", "keywords", "flags"),
    [
        ("check", "Report", {"only": "rollout-deadlock"}, ["--only", "rollout-deadlock"]),
        ("simulate", "Simulation", {"steps": ["drain node-1"], "seed": 3}, ["--do", "drain node-1", "--seed", 3]),
        ("explain", "Explanation", {"pod": "Deployment/default/checkout"}, ["--pod", "Deployment/default/checkout"]),
        ("audit", "Report", {}, []),
    ],
)
def test_a_function_answers_as_its_command_does(name, answer, keywords, flags):
    result = getattr(podplan, name)(DEADLOCK, cluster="nodes=3", **keywords)
    assert isinstance(result, getattr(podplan, answer))
    printed = invoke(name, DEADLOCK, "--cluster", "nodes=3", *flags, "-o", "json").stdout
    assert json.loads(msgspec.json.encode(result)) == json.loads(printed)


def test_paths_and_objects_mix_and_keep_their_order():
    (outcome,) = podplan.simulate(deployment("first"), DEADLOCK, deployment("last")).outcomes
    assert [name.rpartition("/")[2] for name in outcome.placement] == ["first", "sessions", "checkout", "last"]


def test_every_public_name_exists_and_no_other():
    assert all(getattr(podplan, name) for name in podplan.__all__)
    assert not hasattr(podplan, "run_check")


def test_a_misspelt_keyword_or_rule_is_refused():
    with pytest.raises(TypeError, match="clutser"):
        podplan.check(DEADLOCK, clutser="nodes=3")
    with pytest.raises(podplan.InputError, match="'deadlock' is not one of"):
        podplan.check(DEADLOCK, only=["deadlock"])
