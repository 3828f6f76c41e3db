"""One entry of the operators' table, as podplan's own files and the config file have it. See docs/operators.md."""

from typing import Annotated, Any, Literal

import msgspec

Template = Any
"""A value in which `${path}` and the `$` keys of `template.py` stand for parts of the resource."""
Condition = dict[str, Any] | list[dict[str, Any]]
"""Paths and the values that they must all have, or a list of such mappings of which one must hold."""
_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Part(msgspec.Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class Parent(_Part, frozen=True, kw_only=True):
    """A resource of the same group and namespace that holds further settings."""

    kind: _Name
    name: Template


class Budget(_Part, frozen=True, kw_only=True):
    name: Template
    spec: Template
    when: Condition = {}


class Switchover(_Part, frozen=True, kw_only=True):
    """The operator moves the primary's role off a cordoned node, so `Budget` says what its budgets amount to."""

    role_labels: tuple[str, ...]
    replaces: tuple[Template, ...] = ()
    """The names of the real budgets."""


class Remedy(_Part, frozen=True, kw_only=True):
    rules: tuple[str, ...]
    changes: dict[str, Any] = msgspec.field(name="set")
    summary: _Name
    cost: str | None = None
    gives_up: Literal["freedom", "pace", "money", "uptime", "strictness", "guarantee"] = "freedom"
    when: Condition = {}


class Entry(_Part, frozen=True, kw_only=True):
    group: _Name
    kind: _Name
    replicas: Template
    selector: dict[str, Template]
    pod: dict[str, Template]
    read_from: str = "the config file"
    assumes: str = ""
    when: Condition = {}
    parent: Parent | None = None
    each: Template = None
    part: Template = None
    name: Template = "${metadata.name}"
    disks: Template = None
    settings: dict[str, Template] = {}
    pod_owner: str | None = None
    first_number: Annotated[int, msgspec.Meta(ge=0)] = 0
    scales: bool = True
    budget: Budget | None = None
    switchover: Switchover | None = None
    quorum: Template = None
    choices: dict[str, Annotated[tuple[str | int | bool, ...], msgspec.Meta(min_length=1)]] = {}
    unmodelled: tuple[str | dict[str, Any], ...] = ()
    other_pods: tuple[str | dict[str, Any], ...] = ()
    fixes: tuple[Remedy, ...] = ()
