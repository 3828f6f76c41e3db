"""One line of the benchmarks' table."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str
    met: bool
    baseline: str = ""
    """What the same run measured for comparison, such as kube-scheduler on the same input."""
