"""Keeps a StatefulSet's pods, their claims and its revisions."""

import re

from podplan._kube.controllers.stateful_set import Member, Members, gets_new_template, plan
from podplan._kube.controllers.templates import claims_from, controller_labels
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH
from podplan._kube.objects.workloads import StatefulSet
from podplan._servers.fields import is_deleted, name_of, namespace_of, owners_of, status_of, uid_of, unless_empty
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.resources import CLAIMS, PODS, STATEFUL_SETS, Json
from podplan._servers.sandbox.api.store import with_metadata
from podplan._servers.sandbox.control.owner import pod_from, reference_to
from podplan._servers.sandbox.control.pod_status import is_finished, is_ready
from podplan._servers.sandbox.control.quota import MAX_PODS
from podplan._servers.sandbox.control.revisions import RevisionOwner, hash_of, template_in


def _ordinal(owner: Json, pod: Json) -> int | None:
    match = re.fullmatch(rf"{re.escape(name_of(owner))}-(0|[1-9][0-9]*)", name_of(pod))
    return int(match[1]) if match else None


class StatefulSetController(RevisionOwner):
    resource = STATEFUL_SETS
    component = "statefulset-controller"
    hash_label = "controller.kubernetes.io/hash"

    def may_adopt(self, owner: Json, orphan: Json) -> bool:
        return orphan["kind"] != "Pod" or _ordinal(owner, orphan) is not None

    def reconcile(self, obj: Json) -> None:
        if is_deleted(obj):
            return
        history = self.history(obj)
        update = history[-1]
        current = next((each for each in history if name_of(each) == status_of(obj).get("currentRevision")), update)
        self._advance(obj, current, update)
        pods = self.index.controlled(obj, PODS)
        status = self._status(obj, pods, name_of(current), name_of(update))
        self.set_status(obj, status)
        used = {status["currentRevision"], status["updateRevision"], *map(hash_of, pods)}
        self.trim(obj, [each for each in history if name_of(each) not in used])

    def _advance(self, owner: Json, current: Json, update: Json) -> None:
        spec = self.index.typed(owner, StatefulSet).spec
        replicas = min(owner["spec"]["replicas"], MAX_PODS)
        pods = {ordinal: pod for pod in self.claim(owner, PODS) if (ordinal := _ordinal(owner, pod)) is not None}
        members = {
            ordinal: Member(hash_of(pod) == name_of(update), self.is_available(owner, pod), is_deleted(pod))
            for ordinal, pod in pods.items()
        }
        steps = plan(spec, replicas, Members(members), self.api.version)
        for ordinal, pod in pods.items():
            self._settle_claim_owners(owner, ordinal, None if ordinal in spec.ordinals.of(replicas) else pod)
            if ordinal in steps.delete or (is_finished(pod) and not is_deleted(pod)):
                self.delete(pod)
                self.tell(owner, "SuccessfulDelete", f"delete {_member(owner, ordinal)} successful")
        for ordinal in steps.create[: self.creation_burst(owner)]:
            try:
                self._create(owner, ordinal, update if gets_new_template(spec, ordinal) else current)
            except ApiError as error:
                why = f"create {_member(owner, ordinal)} failed error: {error.message}"
                self.warn_and_retry(owner, "FailedCreate", why)
                break

    def _create(self, owner: Json, ordinal: int, revision: Json) -> None:
        typed, name = self.index.typed(owner, StatefulSet), f"{name_of(owner)}-{ordinal}"
        volumes = {}
        templates = owner["spec"].get("volumeClaimTemplates") or ()
        for written, claim in zip(templates, claims_from(typed, ordinal), strict=True):
            volumes[name_of(written)] = {"name": name_of(written), "persistentVolumeClaim": {"claimName": claim.name}}
            existing = self.api.get(CLAIMS, claim.namespace, claim.name)
            if existing is None:
                labels = claim.metadata.labels or None
                new = with_metadata(written, name=claim.name, namespace=claim.namespace, labels=labels)
                self.api.create(CLAIMS, new)
                self.tell(owner, "SuccessfulCreate", f"create Claim {claim.name} {_member(owner, ordinal)} success")
            elif is_deleted(existing):
                raise ApiError(409, "Conflict", f"pvc {claim.name} is being deleted")
        labels = controller_labels(typed, "", ordinal) | {CONTROLLER_REVISION_HASH: name_of(revision)}
        pod = with_metadata(pod_from(owner, template_in(revision) or owner["spec"]["template"], labels), name=name)
        own = [each for each in pod["spec"].get("volumes") or () if each["name"] not in volumes]
        identity = {"hostname": name, "subdomain": owner["spec"].get("serviceName")}
        spec = pod["spec"] | unless_empty(**identity, volumes=[*volumes.values(), *own])
        self.api.create(PODS, pod | {"spec": spec})
        self.tell(owner, "SuccessfulCreate", f"create {_member(owner, ordinal)} successful")

    def _settle_claim_owners(self, owner: Json, ordinal: int, surplus_pod: Json | None) -> None:
        """The retention policy works through owner references, which the garbage collector then follows."""
        typed = self.index.typed(owner, StatefulSet)
        policy = typed.spec.persistent_volume_claim_retention_policy
        holder = owner if policy.when_deleted == "Delete" else None
        if surplus_pod and policy.when_scaled == "Delete":
            holder = surplus_pod
        for expected in claims_from(typed, ordinal):
            if claim := self.api.get(CLAIMS, namespace_of(owner), expected.name):
                ours = {uid_of(owner), uid_of(surplus_pod or owner)}
                references = [each for each in owners_of(claim) if each["uid"] not in ours]
                references += [reference_to(holder)] if holder and not references else []
                if references != owners_of(claim):
                    self.api.update(CLAIMS, with_metadata(claim, ownerReferences=references or None))

    def _status(self, owner: Json, pods: list[Json], current: str, update: str) -> Json:
        revisions = [hash_of(pod) for pod in pods if not is_deleted(pod)]
        ready = sum(map(is_ready, pods))
        rolls = self.index.typed(owner, StatefulSet).spec.update_strategy.type == "RollingUpdate"
        if rolls and revisions.count(update) == ready == len(pods) == owner["spec"]["replicas"]:
            current = update
        return {
            "replicas": len(pods),
            "availableReplicas": sum(self.is_available(owner, pod) for pod in pods),
            "currentRevision": current,
            "updateRevision": update,
            "collisionCount": 0,
        } | unless_empty(
            observedGeneration=owner["metadata"].get("generation", 0),
            readyReplicas=ready,
            currentReplicas=revisions.count(current),
            updatedReplicas=revisions.count(update),
        )


def _member(owner: Json, ordinal: int) -> str:
    return f"Pod {name_of(owner)}-{ordinal} in StatefulSet {name_of(owner)}"
