"""What kube-scheduler does for a pod and podplan does not. Such a pod is left Pending rather than placed badly."""

from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.cluster.storage import Storage


def unsupported_need(cls: PodClass, storage: Storage) -> str | None:
    if cls.spec.resource_claims:
        return "resource claims (spec.resourceClaims)"
    if cls.spec.workload_ref or cls.spec.scheduling_group:
        return "gang scheduling"
    for use in cls.claims:
        claim = storage.claims.get(use.claim or "")
        declared = storage.classes.get(storage.class_name(claim)) if claim and not claim.spec.volume_name else None
        if declared and declared.volume_binding_mode != "Immediate":
            driver = storage.drivers.get(declared.provisioner)
            if driver and driver.spec.storage_capacity:
                return f"a new disk from a CSI driver that publishes storage capacity ({driver.name})"
    return None
