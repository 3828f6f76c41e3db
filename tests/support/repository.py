"""Lays out a repository in the working directory, and reads what `check` says of it."""

import json
from pathlib import Path

from conformance.builders import apart_from, deployment
from tests.support.cli import invoke
from tests.support.files import to_yaml

THREE_NODES = ("--cluster", "zones=3,nodes=3")
DEADLOCK = ("--only", "rollout-deadlock")


def lay_out(files):
    """A file's content is text, bytes, an object or a list of objects."""
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        text = to_yaml(content) if isinstance(content, dict | list) else content
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def one_per_node(name, replicas, **spec):
    """With as many replicas as nodes, its rollout deadlocks."""
    return deployment(name, replicas, affinity=apart_from(name), **spec)


def report_of(*args, command="check"):
    run = invoke(command, *args, "-o", "json")
    assert run.exit_code in (0, 1), run.stderr
    return json.loads(run.stdout)


def deadlocks(*args):
    """The verdict of rollout-deadlock for each environment and workload's name."""
    results = report_of(*args, *DEADLOCK)["results"]
    found = {(one["environment"], one["workload"].rpartition("/")[2]): one["verdict"] for one in results}
    assert len(found) == len(results)
    return found
