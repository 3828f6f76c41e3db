import re

import pytest

from podplan._analyses.catalogue import RULES, RULES_OF, VERDICTS
from tests.reports.gate.helpers import ROOT, refusal
from tests.support.cli import invoke

MANUAL = (ROOT / "docs" / "rules.md").read_text()


def unwrapped(text):
    return " ".join(text.split())


def test_it_lists_every_rule_under_its_command():
    tables = invoke("rules").stdout.split("\n\n")
    listed = {text.split()[1]: tuple(re.findall(r"^  (\S+)", text, re.MULTILINE)) for text in tables}
    assert listed == RULES_OF


def test_an_unknown_rule_is_refused():
    assert "rollout-deadlock" in refusal("rules", "deadlock")


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_the_command_and_the_manual_say_the_same(rule):
    section = MANUAL.partition(f"### {rule.name}\n")[2].partition("\n##")[0]
    for text in (rule.summary, rule.explanation, rule.remedy):
        assert text in unwrapped(invoke("rules", rule.name).stdout)
        assert text in unwrapped(section)
    (command,) = (name for name, rules in RULES_OF.items() if rule.name in rules)
    assert f"| [{rule.name}](#{rule.name}) | `{command}` | {rule.level} | {rule.summary} |" in MANUAL


def test_the_manual_has_no_other_rule():
    assert sorted(re.findall(r"^### (.*)", MANUAL, re.MULTILINE)) == sorted(RULES)


@pytest.mark.parametrize("page", ["README.md", "docs/verdicts.md"])
def test_the_manual_gives_each_verdict_the_meaning_that_reports_do(page):
    table = "".join(f"| `{verdict}` | {meaning} |\n" for verdict, meaning in VERDICTS.items())
    assert table in (ROOT / page).read_text()
