"""Finds the input's mutating webhooks that would intercept its pods."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec

from podplan._kube.objects.labels import NAMESPACE_NAME
from podplan._kube.objects.meta import LabelSelector, Part
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import Namespace
from podplan._kube.objects.raw import without_nulls
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.inventory import Inventory
from podplan._wording import listed


class _Rule(Part, frozen=True, kw_only=True):
    api_groups: frozenset[str] = frozenset()
    operations: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()

    @property
    def covers_new_pods(self) -> bool:
        return bool(
            self.api_groups & {"", "*"} and self.operations & {"CREATE", "*"} and self.resources & {"pods", "*", "*/*"}
        )


class _Webhook(Part, frozen=True, kw_only=True):
    name: str
    rules: tuple[_Rule, ...] = ()
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None

    def selects(self, pod_labels: Mapping[str, str], namespace_labels: Mapping[str, str]) -> bool:
        pairs = (self.object_selector, pod_labels), (self.namespace_selector, namespace_labels)
        return all(selector is None or matches(selector, labels) for selector, labels in pairs)


def webhook_assumptions(manifests: Inventory, cluster: Inventory) -> Iterator[str]:
    """An assumption for each webhook that selects the manifests' pods. Webhooks that select none are not mentioned."""
    for webhook in _pod_webhooks(cluster + manifests):
        namespaces = {one.name: one.metadata.labels for one in (*cluster.of(Namespace), *manifests.of(Namespace))}
        selected = [
            obj.id
            for obj in manifests.objects
            if isinstance(obj, Controller | Pod) and not obj.metadata.uid
            if webhook.selects(
                (obj if isinstance(obj, Pod) else obj.template).metadata.labels,
                namespaces.get(obj.namespace, {}) | {NAMESPACE_NAME: obj.namespace},
            )
        ]
        if selected:
            yield (
                f"The webhook {webhook.name} selects the pods of {listed(dict.fromkeys(selected))}. "
                "What it would change, such as adding a sidecar, is not modelled."
            )


def _pod_webhooks(inventory: Inventory) -> Iterator[_Webhook]:
    for source in inventory.parsed_others:
        written = source.raw.get("webhooks") if source.raw["kind"] == "MutatingWebhookConfiguration" else None
        for raw in written if isinstance(written, list) else ():
            # The API server would not store a malformed one.
            with suppress(msgspec.ValidationError):
                webhook = msgspec.convert(without_nulls(raw), _Webhook)
                if any(rule.covers_new_pods for rule in webhook.rules):
                    yield webhook
