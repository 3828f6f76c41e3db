import json
from pathlib import Path

from conformance.builders import deployment
from tests.support.cli import invoke

ROOT = Path(__file__).parents[3]
SAMPLES = Path(__file__).parent / "samples"


def unspread(name, **annotations):
    """A workload whose one finding is `no-spread`."""
    workload = deployment(name, 2)
    workload["metadata"]["annotations"] = {f"podplan.io/waive-{rule}": reason for rule, reason in annotations.items()}
    return workload


def audit(*args):
    """The exit status, and each finding's `suppressed` by the name of its workload."""
    done = invoke("audit", "-o", "json", *args)
    results = json.loads(done.stdout)["results"]
    return done.exit_code, {result["workload"].rpartition("/")[2]: result["suppressed"] for result in results}


def refusal(*args):
    done = invoke(*args)
    assert (done.exit_code, done.stdout) == (2, "")
    return done.stderr
