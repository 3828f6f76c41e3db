"""Holds a pod back while another node has one of its single-node volumes."""

from podplan._kube.controllers.attachment import attaches_to_one_node, multi_attach_message
from podplan._kube.objects.storage import CSIDriver, PersistentVolume, PersistentVolumeClaim
from podplan._servers.sandbox.api.resources import CLAIMS, CSI_DRIVERS, VOLUMES, Json
from podplan._servers.sandbox.control.index import claim_names, name_of, namespace_of, status_of
from podplan._servers.sandbox.control.reconciler import Context


def obstacle(context: Context, pod: Json) -> tuple[str, str] | None:
    """Why the pod's volumes cannot be used on its node yet, as an Event's reason and message."""
    api, index, namespace = context.api, context.index, namespace_of(pod)
    for name in claim_names(pod):
        claim = api.get(CLAIMS, namespace, name)
        if claim is None or not claim["spec"].get("volumeName"):
            why = "PVC is not bound" if claim else "PVC does not exist"
            return "FailedMount", f"Unable to attach or mount volumes: error processing PVC {namespace}/{name}: {why}"
        elsewhere = (
            each for each in index.users_of[namespace, name] if each["spec"].get("nodeName") != pod["spec"]["nodeName"]
        )
        if any(status_of(each).get("phase") == "Running" for each in elsewhere):
            volume = api.get(VOLUMES, "", claim["spec"]["volumeName"])
            drivers = {name_of(driver): index.typed(driver, CSIDriver) for driver in api.list(CSI_DRIVERS)}
            typed = index.typed(volume, PersistentVolume) if volume else None
            if attaches_to_one_node(index.typed(claim, PersistentVolumeClaim), typed, drivers):
                return "FailedAttachVolume", multi_attach_message(claim["spec"]["volumeName"])
    return None
