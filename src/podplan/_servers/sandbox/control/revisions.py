"""Tells pod templates apart, and keeps a StatefulSet's or a DaemonSet's history in ControllerRevisions."""

import msgspec

from podplan._kube.controllers.templates import revision_hash
from podplan._kube.objects.labels import CONTROLLER_REVISION_HASH, POD_TEMPLATE_HASH
from podplan._servers.fields import annotations_of, dig, labels_of, name_of, namespace_of, status_of, uid_of, without
from podplan._servers.sandbox.api.resources import CONTROLLER_REVISIONS, PODS, Json, Resource
from podplan._servers.sandbox.api.store import WatchEvent
from podplan._servers.sandbox.control.owner import Owner, reference_to
from podplan._servers.sandbox.control.reconciler import Reconciler, per_object


def template_text(template: Json) -> str:
    """A text that is equal for two templates if they make the same revision."""
    metadata = template.get("metadata") or {}
    labels = without(metadata.get("labels") or {}, POD_TEMPLATE_HASH)
    essence = {key: value for key, value in (metadata | {"labels": labels}).items() if value}, template.get("spec")
    return msgspec.json.encode(essence, order="sorted").decode()


def free_hash(reconciler: Reconciler, owner: Json, resource: Resource) -> str:
    """The hash of the owner's template, varied until `OWNER-HASH` names no object of this resource."""
    digest = revision_hash(template_text(owner["spec"]["template"]))
    while reconciler.api.get(resource, namespace_of(owner), revision_name(owner, digest)):
        digest = revision_hash(digest)
    return digest


def revision_name(owner: Json, digest: str) -> str:
    return f"{name_of(owner)[: 252 - len(digest)]}-{digest}"


def hash_of(obj: Json) -> str | None:
    return labels_of(obj).get(CONTROLLER_REVISION_HASH)


def template_in(revision: Json) -> Json:
    template: Json = dig(revision, "data.spec.template", {})
    return template


def revision_data(template: Json) -> Json:
    """`kubectl rollout undo` sends this as a patch, and first compares it byte for byte with its own, sorted one."""
    data: Json = msgspec.to_builtins({"spec": {"template": template | {"$patch": "replace"}}}, order="sorted")
    return data


class RevisionOwner(Owner):
    dependent_resources = (PODS, CONTROLLER_REVISIONS)
    hash_label: str
    _as_first_stored: dict[str, Json] = per_object()

    def notice(self, change: WatchEvent) -> None:
        super().notice(change)
        if change.resource is self.resource and change.type == "ADDED":
            self._as_first_stored[uid_of(change.object)] = change.object

    def history(self, owner: Json) -> list[Json]:
        """The owner's revisions, oldest first. The last has its template, and is made or renumbered if need be."""
        if first := self._as_first_stored.pop(uid_of(owner), None):
            self._supply_running_revision(first)
        revisions = sorted(self.claim(owner, CONTROLLER_REVISIONS), key=lambda each: each.get("revision", 0))
        wanted = template_text(owner["spec"]["template"])
        same = next((each for each in reversed(revisions) if template_text(template_in(each)) == wanted), None)
        if revisions and same is revisions[-1]:
            return revisions
        number = revisions[-1].get("revision", 0) + 1 if revisions else 1
        if same:
            newest = self.api.update(CONTROLLER_REVISIONS, same | {"revision": number})
        else:
            digest = free_hash(self, owner, CONTROLLER_REVISIONS)
            newest = self.api.create(CONTROLLER_REVISIONS, self._revision(owner, number, digest))
        return [*(each for each in revisions if each is not same), newest]

    def trim(self, owner: Json, unused: list[Json]) -> None:
        for revision in unused[: max(0, len(unused) - owner["spec"]["revisionHistoryLimit"])]:
            self.delete(revision)

    def _supply_running_revision(self, owner: Json) -> None:
        """A dump such as `kubectl get all` has pods but no ControllerRevisions, and must not roll out for that."""
        pods = self.index.controlled(owner, PODS)
        if pods and not self.index.controlled(owner, CONTROLLER_REVISIONS):
            youngest = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
            if name := status_of(owner).get("updateRevision") or hash_of(youngest):
                self.api.create(CONTROLLER_REVISIONS, self._revision(owner, 1, name.rpartition("-")[2]))

    def _revision(self, owner: Json, number: int, digest: str) -> Json:
        template = owner["spec"]["template"]
        metadata = {
            "name": revision_name(owner, digest),
            "namespace": namespace_of(owner),
            "labels": labels_of(template) | {self.hash_label: digest},
            "ownerReferences": [reference_to(owner)],
        }
        if annotations := annotations_of(owner):
            metadata["annotations"] = annotations
        return {"metadata": metadata, "data": revision_data(template), "revision": number}
