"""What the tables of cases share: a case, and the way to put it to the scheduler."""

from dataclasses import dataclass, field

import pytest

from conformance import builders as b
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.cluster.masks import members
from podplan._kube.objects.pod import Pod
from podplan._kube.scheduling.config_file import parse_config
from podplan._kube.scheduling.named import NamedCluster
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.read import read_paths

HEADER = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
THREE = b.nodes(3)
"""node-1 to node-3, in zone-a to zone-c, with 4 cpus and 16Gi each."""


@dataclass
class Case:
    """What is left at None is not compared."""

    name: str
    objects: list
    pod: dict
    feasible: str | None = None
    """The numbers of the nodes, such as "13" for node-1 and node-3."""
    scores: dict = field(default_factory=dict)
    """By plugin, the feasible nodes' scores in order; None for a plugin that is skipped."""
    says: str | None = None
    """A part of the message."""
    evicts: list | None = None
    """Each choice, as a node's name followed by its victims'."""
    version: str = "1.34.3"
    profile: dict | None = None

    @property
    def config(self):
        return self.profile and {**HEADER, "profiles": [self.profile]}


def table(*cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def web(**spec):
    return b.pod("incoming", {"app": "web"}, **spec)


def on(number, name, app="web", *, labels=None, status=None, terminating=False, **spec):
    """A pod that is bound to node-`number`."""
    pod = b.pod(name, {"app": app} | (labels or {}), nodeName=f"node-{number}", **spec)
    if terminating:
        pod["metadata"]["deletionTimestamp"] = "2025-01-01T12:00:00Z"
    return pod | {"status": status} if status else pod


def arguments(plugin, **args):
    return {"pluginConfig": [{"name": plugin, "args": args}]}


def load(objects, pod, version="1.34.3", config=None, **options):
    """The cluster, and the admitted pod."""
    kube = KubeVersion.parse(version)
    typed = read_paths([*objects, pod], version=kube).objects
    admission = Admission(typed, kube, assume_missing=True)
    *others, incoming = [admission.admit(obj) if isinstance(obj, Pod) else obj for obj in typed]
    return NamedCluster(others, kube, config and parse_config(config, "config"), **options), incoming


def numbers(named, nodes):
    return "".join(named.cluster.name_of(node).removeprefix("node-") for node in members(nodes))


def verify(case):
    named, pod = load(case.objects, case.pod, case.version, case.config)
    decision = named.decide(pod)
    assert any(claim is not None for claim in (case.feasible, case.scores or None, case.says, case.evicts))
    if case.feasible is not None:
        assert numbers(named, decision.feasible) == case.feasible
    for plugin, expected in case.scores.items():
        assert (list(decision.scores[plugin].values()) if plugin in decision.scores else None) == expected, plugin
    if case.says is not None:
        assert case.says in decision.message
    if case.evicts is not None:
        choices = [
            " ".join([named.cluster.name_of(choice.node), *sorted(victim.name for victim in choice.pods)])
            for choice in decision.preemptions
        ]
        assert sorted(choices) == case.evicts
