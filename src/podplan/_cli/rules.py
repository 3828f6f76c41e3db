"""`podplan rules`."""

import textwrap

import click

from podplan._analyses.catalogue import RULES, RULES_OF
from podplan._analyses.rule import Rule

_WIDTH = 88


def _describe(rule: Rule) -> str:
    finder = next(name for name, rules in RULES_OF.items() if rule.name in rules)
    heading = f"{rule.name} ({rule.level}, found by podplan {finder})"
    paragraphs = (f"{rule.summary}.", rule.explanation, f"What helps: {rule.remedy}")
    return "\n\n".join([heading, *(textwrap.fill(text, _WIDTH, break_on_hyphens=False) for text in paragraphs)])


def _table(command_name: str) -> str:
    width = max(map(len, RULES))
    rows = (
        f"  {rule.name:<{width}}  {rule.level:<7}  {rule.summary}"
        for rule in map(RULES.__getitem__, RULES_OF[command_name])
    )
    return "\n".join([f"podplan {command_name}", *rows])


@click.command("rules")
@click.argument("name", required=False, metavar="[NAME]", type=click.Choice(list(RULES)))
def command(name: str | None) -> None:
    """List the rules, or describe the one called NAME."""
    click.echo(_describe(RULES[name]) if name else "\n\n".join(map(_table, RULES_OF)))
