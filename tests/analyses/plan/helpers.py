"""Commits a base in the working directory, changes it, and reads what `plan` says."""

import json

from tests.support.cli import invoke
from tests.support.git import change, commit

ERRORS = ("--only=unschedulable", "--only=rollout-deadlock", "--only=drain-blocked")
SMALL_NODES = "--cluster=zones=3,nodes=3,cpu=4"


class Planned:
    def __init__(self, *arguments, base="HEAD", rules=ERRORS):
        run = invoke("plan", *([f"--base={base}"] if base else []), *rules, "-o", "json", *arguments)
        assert run.exit_code != 2, run.stderr
        self.status, self.text, self.json = run.exit_code, run.stdout + run.stderr, json.loads(run.stdout)
        self.assumed = "\n".join(self.json["assumptions"])
        self.changes = {_name(one): one["action"] for one in self.json["changes"]}
        entries = (*self.json["changes"], *self.json["otherChanges"])
        self.details = {_name(one): one["details"] for one in entries}

    def having(self, status):
        """The verdicts before and after, by workload and rule."""
        results = (one for one in self.json["results"] if one["status"] == status)
        return {(_name(one), one["rule"]): (one["before"], one["verdict"]) for one in results}


def planned(before, after, *arguments, **options):
    commit(before)
    change(after)
    return Planned(*arguments, **options)


def refusal(*arguments, stdin=None):
    run = invoke("plan", *arguments, stdin=stdin)
    assert run.exit_code == 2, run.stdout
    return run.stderr


def _name(entry):
    """Such as `web`, or `web in prod`."""
    name = (entry.get("workload") or entry["object"]).rpartition("/")[2]
    return f"{name} in {entry['environment']}" if entry["environment"] else name
