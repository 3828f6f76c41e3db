"""Reading a sandbox's state, and waiting for it."""

import time
from collections import Counter

from conformance.plane.client import object_path

PODS = "/api/v1/pods"


def until(read, wanted):
    deadline = time.monotonic() + 90
    while (got := read()) != wanted and time.monotonic() < deadline:
        time.sleep(0.05)
    assert got == wanted, f"{got} did not become {wanted}"


def create(sandbox, *objects):
    for obj in objects:
        sandbox.api.create(obj)


def read(sandbox, obj):
    return sandbox.api.get(object_path(obj))


def patch(sandbox, obj, **changes):
    sandbox.api.patch(object_path(obj), changes)


def restart(sandbox, workload):
    patch(sandbox, workload, spec={"template": {"metadata": {"annotations": {"restarted": str(time.time())}}}})


def set_down(sandbox, node, down):
    sandbox.api.patch(
        f"/api/v1/nodes/{node}", {"metadata": {"annotations": {"podplan.io/down": "true" if down else None}}}
    )


def pods(sandbox, app):
    return sandbox.api.items(f"{PODS}?labelSelector=app%3D{app}")


def condition(obj, type_):
    return next((each for each in obj["status"].get("conditions", ()) if each["type"] == type_), {})


def placement(sandbox, app):
    """Ready pods by node; the others count under their phase."""
    return Counter(
        pod["spec"]["nodeName"] if condition(pod, "Ready").get("status") == "True" else pod["status"]["phase"]
        for pod in pods(sandbox, app)
    )


def names(sandbox, path):
    return sorted(obj["metadata"]["name"] for obj in sandbox.api.items(path))


def messages(sandbox, reason):
    return {event["message"] for event in sandbox.api.items(f"/api/v1/events?fieldSelector=reason%3D{reason}")}
