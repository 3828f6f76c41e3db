"""What a claim asks of a provisioner, an administrator or the kubelet, beyond what is modelled."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._kube.controllers.templates import claims_from
from podplan._kube.objects.storage import PersistentVolumeClaim
from podplan._kube.scheduling.volumes import matching_volumes, may_get_class_by_default, resolve_claims

_ONE_NODE_PROVISIONERS = (
    "ebs.csi.aws.com",
    "ebs.csi.eks.amazonaws.com",
    "pd.csi.storage.gke.io",
    "disk.csi.azure.com",
    "kubernetes.io/aws-ebs",
    "kubernetes.io/gce-pd",
    "kubernetes.io/azure-disk",
    "rancher.io/local-path",
)
"""As they are usually set up, these make no file system that several nodes can write to."""


class StoragePremises:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._cluster, self._storage = setup.world.cluster, setup.world.cluster.storage

    def of(self, workload: Workload) -> Iterator[str]:
        """A StatefulSet's last pod stands for the others, since its claims are the last to be made."""
        assert workload.latest
        autoscaler = self._setup.autoscalers.get(workload.id)
        pods = max(1, workload.replicas, autoscaler.most if autoscaler else 0)
        ordinal = workload.owner.ordinals(min(pods, workload.replicas + 1) if workload.owner.claim_templates else 1)[-1]
        own = {one.name: index for index, one in enumerate(claims_from(workload.owner, ordinal))}
        variant = self._setup.world.variants.new(workload.latest, ordinal)
        for claim in resolve_claims(self._cluster, variant.cls):
            # Only the claim as it is declared counts, since the cluster has the bindings of whichever run came last.
            if (declared := claim.declared) is None:
                continue
            yield from self._of_volume_mode(workload, claim.use.volume.name, declared)
            if declared.spec.volume_name:
                is_in_template = claim.name in own and workload.owner.claim_templates[own[claim.name]].spec.volume_name
                yield from self._of_named_volume(declared, is_copied=bool(is_in_template) and pods > 1)
            elif not any(matching_volumes(self._storage, declared)):
                yield from self._of_new_volume(declared)
                if (source := declared.spec.data_source_ref or declared.spec.data_source) and source.name:
                    origin = f"the {source.kind} {source.name}"
                    yield f"The claim {claim.name} can be filled from {origin}, wherever its pod goes."

    def _of_named_volume(self, claim: PersistentVolumeClaim, *, is_copied: bool) -> Iterator[str]:
        volume = self._storage.volumes.get(claim.spec.volume_name)
        if volume is None or claim.status.phase == "Bound" or (volume.spec.claim_ref and not is_copied):
            return
        if is_copied or self._times_named[volume.name] > 1:
            yield f"The claim {claim.name} gets the volume {volume.name}, which another claim names too."
        elif may_get_class_by_default(self._cluster, claim, volume):
            yield f"The default StorageClass is {volume.storage_class}, so that the claim {claim.name} gets its volume."

    def _of_new_volume(self, claim: PersistentVolumeClaim) -> Iterator[str]:
        spec, name = claim.spec, self._storage.class_name(claim)
        declared = self._storage.classes.get(name)
        if claim.storage_class == "" or (declared and not declared.provisions):
            yield f"Someone makes a volume for the claim {claim.name}, which has no provisioner."
            return
        if name and not declared and any(one.metadata.uid for one in self._storage.classes.values()):
            yield f"The StorageClass {name}, which is not among the cluster's, is created."
        if spec.selector:
            yield f"A volume matches the selector of the claim {claim.name}; a CSI provisioner makes none for it."
        if spec.volume_attributes_class_name:
            yield f"The VolumeAttributesClass {spec.volume_attributes_class_name} exists, and its driver accepts it."
        is_shared = "ReadWriteMany" in spec.access_modes and spec.volume_mode == "Filesystem"
        if is_shared and declared and declared.provisioner in _ONE_NODE_PROVISIONERS:
            yield f"{declared.provisioner} makes a ReadWriteMany volume for the claim {claim.name}; it seldom can."

    def _of_volume_mode(self, workload: Workload, volume: str, claim: PersistentVolumeClaim) -> Iterator[str]:
        """The scheduler places such a pod, and the kubelet never starts it."""
        details, is_block = self._setup.world.inventory.details_of(workload.owner), claim.spec.volume_mode == "Block"
        for container in (*details.init_containers, *details.containers) if details else ():
            if any(one.name == volume for one in (container.volume_mounts if is_block else container.volume_devices)):
                used, right = ("volumeMounts", "volumeDevices") if is_block else ("volumeDevices", "volumeMounts")
                yield (
                    f"Something moves {volume} from the {used} of the container {container.name} to its {right}; "
                    f"the claim {claim.name} has volumeMode {claim.spec.volume_mode}, so the pod cannot start as it is."
                )

    @cached_property
    def _times_named(self) -> Counter[str]:
        return Counter(one.spec.volume_name for one in self._storage.claims.values())
