"""A scenario, and what came of running it."""

import msgspec

from conformance.plane.client import Json

Placement = dict[str, dict[str, int]]
"""Bound pods by workload id, then by node."""


class Scenario(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    cluster: list[Json]
    """Nodes, and the policies and storage that exist before any workload."""
    workloads: list[Json]
    steps: list[str]
    """As `podplan simulate --do` takes them."""
    files: dict[str, Json] = {}
    """The workload that each `apply` step names."""


class Run(msgspec.Struct, frozen=True, kw_only=True):
    kube_version: str
    scenario: Scenario
    """Cut short after a drain that never finished."""
    placement: Placement
    stuck: bool
    events: list[str]


def workload_id(workload: Json) -> str:
    return f"{workload['kind']}/{workload['metadata']['namespace']}/{workload['metadata']['name']}"
