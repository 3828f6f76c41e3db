import podplan
from conformance import builders
from conformance.builders import REGION

WEB = "Deployment/default/web"


def nodes(count=3, zones=3, **options):
    return builders.nodes(count, zones, **{"labels": {REGION: "region-1"}} | options)


def hits(rule, *objects, **inputs):
    """The messages of a rule's results, by workload. Each argument is an object, a list of them or a path."""
    flat = [obj for item in objects for obj in (item if isinstance(item, list) else [item])]
    results = [result for result in podplan.audit(*flat, **inputs).results if result.rule == rule]
    found = {result.workload: result.message for result in results}
    assert len(found) == len(results)
    assert all((result.level, result.verdict) == ("warning", "always") for result in results)
    return found


def running(workload, *node_numbers, revision="abc", **status):
    """The workload's pods on node-N, as `kubectl get pods` lists them."""
    name, template = workload["metadata"]["name"], workload["spec"]["template"]
    labels, owner = template["metadata"]["labels"], {"kind": workload["kind"], "name": name}
    if workload["kind"] == "Deployment":
        labels, owner = labels | {"pod-template-hash": revision}, {"kind": "ReplicaSet", "name": f"{name}-{revision}"}
    pods = []
    for index, number in enumerate(node_numbers):
        pod = builders.pod(f"{name}-{revision}-{index}", labels, namespace=workload["metadata"]["namespace"])
        pod["metadata"] |= {
            "uid": pod["metadata"]["name"],
            "ownerReferences": [owner | {"apiVersion": "apps/v1", "uid": owner["name"], "controller": True}],
        }
        pods.append(
            pod | {"spec": template["spec"] | {"nodeName": f"node-{number}"}, "status": {"phase": "Running"} | status}
        )
    return pods
