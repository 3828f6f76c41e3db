"""Memory stays bounded while objects with ever new names come and go."""

import asyncio
import gc
import sys

from conformance import builders as make
from podplan._kube.versions import KubeVersion
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import NAMESPACES, NODES, PODS
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.page.view import Colours, view_of

WORKLOADS, REPLICAS = 5, 15
SMALLER_LIMITS = {
    "api.admission._PODS_PER_ADMISSION": 10,
    "api.registry._MAX_EVENTS": 500,
    "control.events._REMEMBERED_SERIES": 200,
    "control.index._DROPS_BEFORE_REBUILD": 200,
}
"""Reached with less work than the real ones."""


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.05)


async def wave(control, colours, number):
    api, there = control.api, {"namespace": f"wave-{number}"}
    objects = [
        make.resource("v1", "Namespace", there["namespace"]),
        make.pod("unplaced", requests={"cpu": "99"}, **there),
    ]
    for name in (f"n{number}-{each}" for each in range(WORKLOADS)):
        objects += [
            make.node(name, f"zone-{number}"),
            make.deployment(name, REPLICAS, topologySpreadConstraints=[make.spread(name)], **there),
            make.disruption_budget(name, minAvailable=1, **there),
        ]
    for obj in objects:
        api.create(api.resource_of(obj), obj)
    await until(lambda: sum(pod["status"]["phase"] == "Running" for pod in api.list(PODS)) == WORKLOADS * REPLICAS)
    view_of(control, colours)
    api.delete(NAMESPACES, "", there["namespace"])
    await until(lambda: not api.get(NAMESPACES, "", there["namespace"]))
    for node in api.list(NODES):
        api.delete(NODES, "", node["metadata"]["name"])
    gc.collect()
    return sys.getallocatedblocks()


def test_memory_levels_off(caplog, monkeypatch):
    for name, limit in SMALLER_LIMITS.items():
        monkeypatch.setattr(f"podplan._servers.sandbox.{name}", limit)

    async def churn():
        control = ControlPlane(Registry(KubeVersion.default()), KubeVersion.default(), None, 0)
        colours, running = Colours(), asyncio.create_task(control.run())
        blocks = [await wave(control, colours, number) for number in range(14)]
        running.cancel()
        return blocks

    blocks = asyncio.run(churn())
    # The bounded caches are full well within six waves, and the scheduler's model is rebuilt every three.
    assert min(blocks[10:]) - min(blocks[6:10]) < 4 * WORKLOADS * REPLICAS, blocks
    assert caplog.messages == []
