"""Runs every reconciler over the store, on the event loop that also serves the API."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from random import Random

from podplan._kube.scheduling.config import SchedulerConfig
from podplan._kube.versions import KubeVersion
from podplan._servers.fields import name_of, uid_of
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.resources import EVENTS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.claims import ClaimBinder, EphemeralClaims, VolumeReclaimer
from podplan._servers.sandbox.control.daemon_set import DaemonSetController
from podplan._servers.sandbox.control.deployment import DeploymentController
from podplan._servers.sandbox.control.disruption import DisruptionController
from podplan._servers.sandbox.control.drain import Drainer
from podplan._servers.sandbox.control.events import Recorder
from podplan._servers.sandbox.control.eviction import PodCollector, TaintEviction
from podplan._servers.sandbox.control.garbage import GarbageCollector
from podplan._servers.sandbox.control.index import Index, SchedulerCache
from podplan._servers.sandbox.control.job import JobController
from podplan._servers.sandbox.control.kubelet import Kubelet, KubeletAdmission
from podplan._servers.sandbox.control.namespaces import NamespaceController
from podplan._servers.sandbox.control.node_autoscaler import NodeAutoscaler
from podplan._servers.sandbox.control.nodes import NodeLifecycle
from podplan._servers.sandbox.control.pod_autoscaler import PodAutoscaler
from podplan._servers.sandbox.control.quota import QuotaController
from podplan._servers.sandbox.control.reconciler import Context, Reconciler
from podplan._servers.sandbox.control.replica_set import ReplicaSetController, ReplicationManager
from podplan._servers.sandbox.control.scheduling import SchedulingLoop
from podplan._servers.sandbox.control.services import ServiceController
from podplan._servers.sandbox.control.stateful_set import StatefulSetController
from podplan._sources.clusters.pools import NodePool

_SLICE_SECONDS = 0.02
"""The reconcilers work this long before the API's clients get a turn."""
_PAUSE_SECONDS = 0.005
_log = logging.getLogger(__name__)


class ControlPlane:
    """Every reconciler. Build it before any object is stored, since it learns of objects only as they change."""

    def __init__(
        self,
        api: Registry,
        version: KubeVersion,
        scheduler_config: SchedulerConfig | None,
        seed: int,
        *,
        pools: Sequence[NodePool] = (),
        authority: str = "",
    ) -> None:
        self.api, self.index = api, Index()
        self.model = SchedulerCache(self.index, version, scheduler_config)
        context = Context(api, self.index, self.model, Recorder(api), Random(seed))
        self.nodes = NodeLifecycle(context)
        self.drainer = Drainer(context)
        self._admission = KubeletAdmission(context)
        binder = ClaimBinder(context)
        disruption, quota = DisruptionController(context), QuotaController(context)
        # In the order in which a change travels, so that one round takes it as far as it goes.
        self._reconcilers: list[Reconciler] = [
            NamespaceController(context, authority),
            GarbageCollector(context),
            self.nodes,
            self.drainer,
            TaintEviction(context),
            PodCollector(context),
            PodAutoscaler(context),
            DeploymentController(context),
            ReplicaSetController(context),
            ReplicationManager(context),
            StatefulSetController(context),
            DaemonSetController(context),
            JobController(context),
            EphemeralClaims(context),
            VolumeReclaimer(context),
            binder,
            disruption,
            quota,
            self._admission,
            SchedulingLoop(context, binder),
            NodeAutoscaler(context, pools),
            Kubelet(context),
            ServiceController(context),
        ]
        self._changed = asyncio.Event()
        api.admit_eviction, api.admit_quota = disruption.admit_eviction, quota.admit
        api.listen(self._notice)

    async def run(self) -> None:
        self._admission.accept_existing()
        while True:
            self._changed.clear()
            await self._round()
            await asyncio.sleep(_PAUSE_SECONDS)
            due = min((due for each in self._reconcilers if (due := each.next_due()) is not None), default=None)
            with suppress(TimeoutError):
                async with asyncio.timeout(None if due is None else due - time.time()):
                    await self._changed.wait()

    def wake(self) -> None:
        """Starts a round, for work that a reconciler was given without a change to the store."""
        self._changed.set()

    async def _round(self) -> None:
        slice_end = time.monotonic() + _SLICE_SECONDS
        for reconciler in self._reconcilers:
            for uid in reconciler.take_work():
                if obj := self.index.by_uid(uid):
                    _reconcile(reconciler, obj)
                if time.monotonic() > slice_end:
                    await asyncio.sleep(0.001)
                    slice_end = time.monotonic() + _SLICE_SECONDS

    def _notice(self, change: WatchEvent) -> None:
        if change.resource is EVENTS:
            return
        self.index.notice(change)
        self.model.notice(change)
        for reconciler in self._reconcilers:
            try:
                reconciler.notice(change)
            except Exception as error:
                _report(reconciler, change.object, error)
            if change.type == "DELETED":
                reconciler.forget(uid_of(change.object))
        self._changed.set()


def _reconcile(reconciler: Reconciler, obj: Json) -> None:
    try:
        reconciler.reconcile(obj)
    except ApiError as error:
        reconciler.warn_and_retry(obj, "FailedSync", error.message)
    except Exception as error:
        _report(reconciler, obj, error)


def _report(reconciler: Reconciler, obj: Json, error: Exception) -> None:
    """One object that a reconciler cannot make sense of must not stop the cluster."""
    _log.warning("warning: %s passed over %s %r: %r", reconciler.component, obj["kind"], name_of(obj), error)
