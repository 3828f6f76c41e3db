"""The Markdown format, as a parser with GitHub's extensions reads it."""

import re

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import asdict

from conformance.builders import deployment
from podplan._reports.formats import render
from podplan._reports.summary import Policy
from podplan._results import Change, Evidence, Fix, Location, Plan, PlanNotChecked, PlanResult, Report, Result
from tests.support.cli import EXAMPLES, invoke
from tests.support.files import write_yaml

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OWN_HTML = re.compile(r"(<details><summary>[\w ()]+</summary>|</details>)\n?")
MARKUP = [
    "@MARK and MARK#12 or :MARK:",
    "[MARK](https://MARK.example) ![MARK](x) www.MARK.example",
    "<img src=MARK> </details> <!-- MARK",
    "` **MARK** `` _MARK_ ~~MARK~~ ```",
    "a | MARK |\n|-|-|\n# MARK\n```\n*MARK*\r\n````\n<b>MARK",
    "&MARK; \\`MARK* $MARK$",
]


def plan_saying(text, findings=1):
    where = Location(file=text, line=1)
    found = Result(
        workload=text,
        rule="rollout-deadlock",
        level="error",
        verdict="always",
        message=text,
        scheduler_message=text,
        location=where,
        environment=text,
        premises=(text,),
        evidence=(Evidence(workload=text, field=text, location=where, lines=(text,), note=text),),
        fixes=(Fix(summary=text, cost=text, diff=text, patch=text),),
    )
    kinds = ({"status": "new"}, {"status": "same"}, {"status": "fixed", "verdict": "never"}, {"verdict": "unknown"})
    return Plan(
        base=text,
        changes=tuple(Change(workload=f"{text}{n}", action="change", details=(text,) * 20) for n in range(findings)),
        assumptions=(text, "1. x") * findings,
        not_checked=(PlanNotChecked(object=text, why=text, status="new"),) * findings,
        results=tuple(PlanResult(**asdict(found) | kind) for kind in kinds) * findings,
    )


def headings(document):
    tokens = PARSER.parse(document)
    return [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]


@pytest.mark.parametrize("text", MARKUP)
def test_users_text_is_only_ever_code(text):
    blocks = PARSER.parse(render("markdown", plan_saying(text, 12), Policy()))
    tokens = [*blocks, *(child for token in blocks for child in token.children or ())]
    assert all(OWN_HTML.fullmatch(one.content) for one in tokens if one.type.startswith("html"))
    assert not {"link_open", "image", "em_open", "s_open", "table_open", "ordered_list_open"} & {t.type for t in tokens}
    assert not [
        one.content for one in tokens if one.type == "text" and re.search(r"[@#<>&*_|`$\[]|:MARK|\.MARK", one.content)
    ]
    assert any("MARK" in one.content for one in tokens if one.type == "code_inline")
    assert blocks[-2].content.startswith("**Failed:**")


@pytest.mark.parametrize("text", ["short", "é@ " * 3_000, "`" * 9_000])
def test_a_huge_plan_fits_in_a_comment_and_keeps_its_last_line(text):
    document = render("markdown", plan_saying(text, 700), Policy())
    assert len(document.encode()) <= 65_536
    assert "of the findings. `-o json` has them all" in document
    assert PARSER.parse(document)[-2].content.startswith("**Failed:** 700 to change; 700 new errors")


def test_the_worst_comes_first():
    kinds = (("warning", "always"), ("error", "possible"), ("error", "always"))
    results = (Result(workload="w", rule="unschedulable", level=a, verdict=b, message="") for a, b in kinds)
    assert headings(render("markdown", Report(results=tuple(results)), Policy()))[1:] == [
        "Error: unschedulable of `w`: always",
        "Error: unschedulable of `w`: possible",
        "Warning: unschedulable of `w`: always",
    ]


def test_check_and_audit_write_markdown(tmp_path):
    run = invoke("check", EXAMPLES / "rollout-deadlock.yaml", "-o", "markdown", "--summary-file", tmp_path / "a.md")
    assert run.exit_code == 1
    assert run.stdout == (tmp_path / "a.md").read_text()
    assert any("+        matchLabelKeys" in one.content for one in PARSER.parse(run.stdout) if one.info == "diff")
    run = invoke("audit", write_yaml(tmp_path / "web.yaml", deployment("web", 3)), "-o", "markdown")
    assert headings(run.stdout)[0] == "podplan: Passed"
