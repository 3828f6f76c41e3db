"""Keeps the status of ResourceQuotas, and lets them refuse new objects."""

from collections import Counter
from dataclasses import dataclass, field

from podplan._kube.controllers.quota import claim_usage, excess, object_usage, spelled, unspecified, usage
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.policy import ResourceQuota
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._servers.fields import name_of, namespace_of, uid_of
from podplan._servers.sandbox.api import errors
from podplan._servers.sandbox.api.resources import CLAIMS, EVENTS, NEW_EVENTS, PODS, QUOTAS, Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.pod_status import is_finished
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object

MAX_PODS = 50_000
"""The sandbox refuses more pods, so that a slip such as `--replicas=1000000` cannot use up memory."""


@dataclass
class _Ledger:
    """What is used of one quota, in total and by the uid of each object."""

    used: Counter[str] = field(default_factory=Counter)
    entries: dict[str, dict[str, int]] = field(default_factory=dict)

    def enter(self, uid: str, amounts: dict[str, int]) -> None:
        self.used.subtract(self.entries.pop(uid, {}))
        if amounts:
            self.entries[uid] = amounts
            self.used.update(amounts)


class QuotaController(Reconciler):
    resource = QUOTAS
    component = "resourcequota-controller"
    _ledgers: dict[str, _Ledger] = per_object()
    _pods = _most_pods = 0

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        resource, obj = change.resource, change.object
        if resource is PODS:
            self._pods += (change.type == "ADDED") - (change.type == "DELETED")
        elif resource is QUOTAS and change.previous and change.previous.get("spec") != obj.get("spec"):
            self._ledgers.pop(uid_of(obj), None)
        if self._ledgers and resource.namespaced:
            for quota in self.api.list(QUOTAS, namespace_of(obj)):
                if ledger := self._ledgers.get(uid_of(quota)):
                    ledger.enter(uid_of(obj), {} if change.type == "DELETED" else self._usage(quota, resource, obj))
                    self.soon(quota)

    def reconcile(self, obj: Json) -> None:
        hard, used = obj["spec"].get("hard", {}), self._ledger(obj).used
        self.set_status(obj, {"hard": hard or None, "used": {name: spelled(name, used[name]) for name in hard} or None})

    def admit(self, resource: Resource, obj: Json) -> None:
        if resource is PODS:
            # The pods of a snapshot, which are there before any is admitted, come on top.
            self._most_pods = self._most_pods or self._pods + MAX_PODS
            if self._pods >= self._most_pods:
                raise errors.forbidden(PODS, name_of(obj), f"the sandbox holds at most {self._most_pods} pods")
        if not resource.namespaced or resource is EVENTS:
            return
        for quota in self.api.list(QUOTAS, namespace_of(obj)):
            typed = self.index.typed(quota, ResourceQuota)
            why = unspecified(typed, self.index.typed(obj, Pod).spec) if resource is PODS else None
            if why := why or excess(typed, self._ledger(quota).used, self._usage(quota, resource, obj)):
                raise errors.forbidden(resource, name_of(obj), why)

    def _ledger(self, quota: Json) -> _Ledger:
        if uid_of(quota) not in self._ledgers:
            ledger = self._ledgers[uid_of(quota)] = _Ledger()
            for resource in self.api.resources():
                if resource.namespaced and resource not in (EVENTS, NEW_EVENTS):
                    for obj in self.api.list(resource, namespace_of(quota)):
                        ledger.enter(uid_of(obj), self._usage(quota, resource, obj))
        return self._ledgers[uid_of(quota)]

    def _usage(self, quota: Json, resource: Resource, obj: Json) -> dict[str, int]:
        typed = self.index.typed(quota, ResourceQuota)
        if resource is PODS:
            return usage(typed, self.index.typed(obj, Pod).spec, finished=is_finished(obj))
        if resource is CLAIMS:
            claim = self.index.typed(obj, PersistentVolumeClaim)
            return claim_usage(typed, claim, claim.storage_class)
        return object_usage(typed, resource.name, obj)
