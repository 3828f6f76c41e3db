"""Helps to fill an API server that is used for one case after another."""

import secrets

from conformance import builders
from conformance.plane.client import ApiError, Client, Json, collection_path, object_path, wait_for


def put_namespace(api: Client, namespace: Json) -> Json:
    """Namespaces outlive their case, since only a controller can finish deleting one."""
    try:
        return api.request("PUT", object_path(namespace), namespace)
    except ApiError:
        return api.create(namespace)


def await_admission(api: Client) -> None:
    """Admission reads from caches, which have caught up once they know a priority class made just now."""
    name = f"barrier-{secrets.token_hex(4)}"
    barrier = api.create(builders.priority_class(name, 0))
    pod = builders.pod(name, namespace="kube-public", priorityClassName=name)

    def admitted() -> Json | None:
        try:
            return api.request("POST", f"{collection_path(pod)}?dryRun=All", pod)
        except ApiError:
            return None

    wait_for(admitted, "admission to catch up")
    api.delete(object_path(barrier))
