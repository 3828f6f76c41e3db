"""Holds a HorizontalPodAutoscaler's target between its bounds. With no metrics, that is all that a real one does."""

from podplan._kube.controllers.pod_autoscaler import within_bounds
from podplan._kube.objects.policy import HorizontalPodAutoscaler
from podplan._servers.fields import namespace_of, status_of
from podplan._servers.sandbox.api.resources import AUTOSCALERS, Json
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.index import changes_spec
from podplan._servers.sandbox.control.reconciler import Reconciler


class PodAutoscaler(Reconciler):
    resource = AUTOSCALERS
    component = "horizontal-pod-autoscaler"

    def notice(self, change: WatchEvent) -> None:
        bears_on_it = "scale" in change.resource.subresources or change.resource.kind == AUTOSCALERS.kind
        if bears_on_it and changes_spec(change):
            self.soon(*self.api.list(AUTOSCALERS, namespace_of(change.object)))

    def reconcile(self, obj: Json) -> None:
        autoscaler = self.index.typed(obj, HorizontalPodAutoscaler)
        spec = autoscaler.spec
        kinds = (each for each in self.api.resources() if "scale" in each.subresources)
        resource = next((each for each in kinds if each.kind == spec.scale_target_ref.kind), None)
        target = self.api.get(resource, namespace_of(obj), spec.scale_target_ref.name) if resource else None
        if resource is None or target is None:
            return
        size = target["spec"].get("replicas", 1)
        wanted = within_bounds(autoscaler, size)
        if wanted != size:
            self.api.update(resource, target | {"spec": target["spec"] | {"replicas": wanted}})
            why = "below Spec.MinReplicas" if wanted > size else "above Spec.MaxReplicas"
            self.tell(obj, "SuccessfulRescale", f"New size: {wanted}; reason: Current number of replicas {why}")
        self.set_status(obj, status_of(obj) | {"currentReplicas": wanted or None, "desiredReplicas": wanted})
