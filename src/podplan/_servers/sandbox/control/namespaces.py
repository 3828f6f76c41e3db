"""Gives a new namespace what every namespace has, and empties one that is being deleted."""

from podplan._servers.fields import is_deleted, name_of, namespace_of
from podplan._servers.sandbox.api import resources
from podplan._servers.sandbox.api.resources import Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent, key_of
from podplan._servers.sandbox.control.reconciler import Context, Reconciler

API_SERVICE: Json = {
    "metadata": {
        "name": "kubernetes",
        "namespace": "default",
        "labels": {"component": "apiserver", "provider": "kubernetes"},
    },
    "spec": {"ports": [{"name": "https", "port": 443}]},
}


class NamespaceController(Reconciler):
    resource = resources.NAMESPACES
    component = "namespace-controller"

    def __init__(self, context: Context, authority: str) -> None:
        super().__init__(context)
        self._standard_objects: list[tuple[Resource, str, Json]] = [
            (resources.SERVICE_ACCOUNTS, "default", {}),
            (resources.CONFIG_MAPS, "kube-root-ca.crt", {"data": {"ca.crt": authority}}),
        ]

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.type == "DELETED":
            self.soon(self.api.get(resources.NAMESPACES, "", namespace_of(change.object)))

    def reconcile(self, obj: Json) -> None:
        if is_deleted(obj):
            self._empty(name_of(obj))
            return
        for resource, name, content in self._standard_objects:
            if not self.api.get(resource, name_of(obj), name):
                self.api.create(resource, {"metadata": {"name": name, "namespace": name_of(obj)}} | content)
        # `kubectl delete all --all` deletes the API's own Service too.
        if name_of(obj) == "default" and not self.api.get(resources.SERVICES, *key_of(API_SERVICE)):
            self.api.create(resources.SERVICES, API_SERVICE)

    def _empty(self, namespace: str) -> None:
        kinds = [each for each in self.api.resources() if each.namespaced and each is not resources.NEW_EVENTS]
        for resource in kinds:
            for content in self.api.list(resource, namespace):
                if not is_deleted(content):
                    self.delete(content, propagation="Background")
        if not any(self.api.list(resource, namespace) for resource in kinds):
            self.api.finalize_namespace(namespace)
