"""NodeDeclaredFeatures: a pod that uses a new feature of the kubelet needs a node that declares it."""

from collections.abc import Iterator
from contextlib import suppress

from podplan._kube.cluster.masks import mask_of
from podplan._kube.objects.meta import FieldPath
from podplan._kube.objects.node import Node
from podplan._kube.objects.pod import PodSpec, containers_by_path
from podplan._kube.scheduling import messages
from podplan._kube.scheduling.plugin import Check, Plugin
from podplan._kube.scheduling.reasons import Unequipped
from podplan._kube.versions import Behaviour, KubeVersion

RESTARTS_ALL = "RestartAllContainersOnContainerExits"


class NodeDeclaredFeatures(Plugin):
    def checks(self) -> Iterator[Check]:
        if path := rule_to_restart_all(self.cls.spec, self.version):
            lacking = self.index.derived.get(
                RESTARTS_ALL,
                lambda: mask_of(index for index, node in enumerate(self.index.known) if _lacks(node, RESTARTS_ALL)),
            )
            evidence = [(path, Unequipped(f"the kubelet feature {RESTARTS_ALL}"))]
            yield Check(messages.FEATURES, lacking, lambda _: evidence)


def rule_to_restart_all(spec: PodSpec, version: KubeVersion) -> FieldPath | None:
    """The path of a restart rule for which the scheduler asks that the node declares RESTARTS_ALL."""
    paths = (
        (*path, "restartPolicyRules", index)
        for path, container in containers_by_path(spec)
        for index, rule in enumerate(container.restart_policy_rules)
        if rule.action == "RestartAllContainers"
    )
    return next(paths, None) if version.has(Behaviour.NODES_DECLARE_FEATURES) else None


def features_are_known(node: Node) -> bool:
    """A kubelet that can declare features always has some, so a node that lists none is old or was written by hand."""
    with suppress(ValueError):
        kubelet = KubeVersion.parse(node.status.node_info.kubelet_version, nearest=True)
        if not kubelet.has(Behaviour.NODES_DECLARE_FEATURES):
            return True
    return bool(node.status.declared_features)


def _lacks(node: Node, feature: str) -> bool:
    return feature not in node.status.declared_features and features_are_known(node)
