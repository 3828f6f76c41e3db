import json

import yaml

from conformance.builders import HOSTNAME, apart_from, beside, deployment, nodes, resource, spread
from tests.support.cli import invoke
from tests.support.files import write_yaml

WEB = "Deployment/default/web"


def repelling(replicas=3, **options):
    """On as many nodes as replicas, its rollout hangs."""
    return deployment("web", replicas, affinity=apart_from("web"), **options)


def beside_a_cache():
    """The spread counts old pods, and the one empty node has no cache."""
    per_revision = spread("cache", HOSTNAME, matchLabelKeys=["pod-template-hash"])
    return [
        *nodes(3, zones=1),
        deployment("cache", 2, topologySpreadConstraints=[per_revision]),
        deployment("web", 2, topologySpreadConstraints=[spread("web", HOSTNAME)], affinity=beside("cache")),
    ]


def quota(pods):
    return resource("v1", "ResourceQuota", "limits", "default", spec={"hard": {"pods": str(pods)}})


def plan_of(*args, **options):
    return json.loads(invoke("fix", *args, "-o", "json", **options).stdout)


def fixed(folder, objects, *flags):
    """The plan of `fix --write`, and the objects as it leaves them."""
    path = write_yaml(folder / "app.yaml", objects)
    return plan_of(path, "--write", *flags), list(yaml.safe_load_all(path.read_text()))


def result_of(report, rule, workload=WEB):
    (result,) = (one for one in report.results if (one.workload, one.rule) == (workload, rule))
    return result
