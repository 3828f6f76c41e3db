"""What could stop a workload's pods, and is not modelled. Each such thing is a premise."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from podplan._analyses.check import rollout_premises
from podplan._analyses.check.copied_labels import CopiedLabels
from podplan._analyses.check.equipment_premises import equipment_premises
from podplan._analyses.check.mesh_premises import settled_meshes, sidecar_premises
from podplan._analyses.check.name_clashes import NameClashes
from podplan._analyses.check.object_counts import ObjectCounts
from podplan._analyses.check.storage_premises import StoragePremises
from podplan._engine.hook_needs import made_too_late
from podplan._engine.reconciling import custom_owner
from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._kube.apiserver.admission.admit import namespaces_of
from podplan._kube.apiserver.admission.pod_security import unsafe_sysctls
from podplan._kube.controllers.disruption import counts_by_scale
from podplan._kube.controllers.quota import unknown_scopes
from podplan._kube.controllers.templates import claims_from, ephemeral_claims
from podplan._kube.hooks import hook_of, is_never_deployed
from podplan._kube.objects.labels import OS, POD_SECURITY_LEVEL, POD_SECURITY_VERSION
from podplan._kube.objects.meta import Object, ObjectMeta
from podplan._kube.objects.operated import OperatedSet
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.workloads import Controller, Job, ReplicaSet, pod_template
from podplan._sources.manifests.kinds import group_of
from podplan._sources.webhooks import SWITCHED_OFF, Request, interceptors
from podplan._wording import listed

_CONFINING = re.compile(r"node-?selector", re.IGNORECASE)
_ENFORCING = re.compile(rf"{_CONFINING.pattern}|toleration|inject|enforce|^istio\.io/rev$", re.IGNORECASE)
_OPTING_IN = re.compile(r"[/-]inject$|^kueue\.x-k8s\.io/queue-name$")
_QUEUE = "kueue.x-k8s.io/queue-name"
_BUILT_IN = ("batch.kubernetes.io/job-tracking", "foregroundDeletion", "orphan")
"""The finalizers that the control plane removes."""


class Stage(Enum):
    """What may go wrong if a premise does not hold."""

    APPLY = auto()
    """The workload's own object, or one that each of its revisions needs, is refused."""
    REVISION = auto()
    """The same, but only on some later rollout."""
    POD = auto()
    """A pod is refused, or cannot be placed."""
    PLACE = auto()
    """A pod is confined to some nodes, if any."""
    EVICTION = auto()


class Premise(NamedTuple):
    sentence: str
    stage: Stage = Stage.POD


class Unchecked:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._world, self._inventory = setup, setup.world, setup.world.inventory
        self._interceptors = interceptors(self._inventory)
        self._namespaces = namespaces_of(setup.objects)
        self._failures = setup.world.variants.failures
        self._copied = CopiedLabels(setup.world)
        self._storage = StoragePremises(setup)
        self._clashes = NameClashes(setup)
        self._found: dict[Workload, list[Premise]] = {}
        self._counts: dict[str, ObjectCounts] = {}

    def premises(self, workload: Workload) -> list[Premise]:
        if workload not in self._found:
            assert workload.latest
            variant = self._world.variants.examples(workload.latest)[0]
            pod, cls = variant.pod, variant.cls
            self._found[workload] = [
                *self._of_interceptors(workload, pod),
                *self._of_namespace(workload, pod),
                *map(Premise, sidecar_premises(self._setup, workload)),
                *self._of_fields(workload, pod),
                *(Premise(one, Stage.PLACE) for one in equipment_premises(self._setup, workload)),
                *(Premise(one, Stage.PLACE) for one in self._copied.premises_of_rules(cls, workload.name)),
                *(Premise(one, Stage.EVICTION) for one in self._copied.premises_of_budgets(cls)),
                *map(Premise, self._storage.of(workload)),
                *map(Premise, self._clashes.of(workload)),
                *self._of_the_release(workload, pod),
                *self._of_finalizers(workload),
                *self._of_quotas(workload),
                *self._of_order(workload),
                *self._of_other_controllers(workload),
                *(Premise(one, Stage.REVISION) for one in rollout_premises.about_updates(workload)),
                *(Premise(one, Stage.PLACE) for one in rollout_premises.about_pods(self._world, workload)),
            ]
        return self._found[workload]

    def _of_order(self, workload: Workload) -> Iterator[Premise]:
        if workload in self._setup.early_daemons:
            yield Premise(f"{workload.name} is applied before a node is added for the workloads that are listed first.")

    def _of_interceptors(self, workload: Workload, pod: Pod) -> Iterator[Premise]:
        settled = settled_meshes(self._setup, pod)
        unknown = [one for one in self._interceptors if one.mesh not in settled]
        for request, what, stage in self._requests(workload, pod) if unknown else ():
            for one in unknown:
                if one.intercepts(request):
                    unchanged = ", with no change that bears on placement" * (one.mutates and stage != Stage.EVICTION)
                    yield Premise(f"The {one.title} admits {what}{unchanged}.", stage)

    def _requests(self, workload: Workload, pod: Pod) -> Iterator[tuple[Request, str, Stage]]:
        owner, labels = workload.owner, pod.metadata.labels
        around = self._namespaces.get(workload.namespace, ObjectMeta()).labels

        def writing(kind: type[Object], labels: dict[str, str]) -> Request:
            return Request(group_of(kind.api_version), kind.kind, labels, workload.namespace, around)

        its_pods = f"the pods of {workload.name}"
        yield writing(Pod, labels), its_pods, Stage.POD
        yield writing(Pod, {})._replace(kind="Pod/binding"), its_pods, Stage.POD
        yield writing(Pod, {})._replace(kind="Pod/eviction"), f"the eviction of {its_pods}", Stage.EVICTION
        for claim in (*claims_from(owner, 0), *ephemeral_claims(pod)):
            yield writing(type(claim), claim.metadata.labels), f"the claims of {workload.name}", Stage.POD
        if isinstance(owner, Controller):
            own, is_new = writing(type(owner), owner.metadata.labels), owner.id not in self._failures.stored
            if is_new:
                yield own, f"the {owner.kind} {owner.name}", Stage.APPLY
            stage = Stage.REVISION if is_new else Stage.APPLY
            yield own._replace(operation="UPDATE"), f"the {owner.kind} {owner.name}", stage
            if owner.has_replica_sets:
                yield writing(ReplicaSet, labels), f"the ReplicaSets of {owner.name}", Stage.APPLY
            if owner.recurs:
                yield writing(Job, labels), f"the Jobs of {owner.name}", Stage.POD

    def _of_namespace(self, workload: Workload, pod: Pod) -> Iterator[Premise]:
        name, metadata = workload.namespace, self._namespaces.get(workload.namespace, ObjectMeta())
        if metadata.deletion_timestamp:
            yield Premise(f"The namespace {name}, which is being deleted, is made again.")
        own = pod.metadata.labels | pod.metadata.annotations
        modelled = {key for mesh in settled_meshes(self._setup, pod) for key in mesh.switches}
        modelled |= {POD_SECURITY_LEVEL, POD_SECURITY_VERSION}
        asked = {key: value.lower() not in SWITCHED_OFF for key, value in own.items() if _OPTING_IN.search(key)}
        # Running pods show what is injected, and a pod may opt out of what its namespace asks for.
        is_settled = workload.injected is not None or False in asked.values()
        for key, value in (metadata.labels | metadata.annotations).items():
            is_modelled = key in modelled or (is_settled and "inject" in key)
            if _ENFORCING.search(key) and not is_modelled and value.lower() not in SWITCHED_OFF:
                sentence = f"What acts on {key} in the namespace {name} neither stops nor moves its pods."
                yield Premise(sentence, Stage.PLACE if _CONFINING.search(key) else Stage.POD)
        for key, is_on in asked.items():
            if is_on and key not in modelled and workload.injected is None and not pod.metadata.uid:
                yield Premise(f"What acts on {key} neither stops nor moves the pods of {workload.name}.")

    def _of_fields(self, workload: Workload, pod: Pod) -> Iterator[Premise]:
        owner, name = workload.owner, workload.name
        spec_path = (*(owner.template_path if isinstance(owner, Controller) else ()), "spec")
        for unknown in self._inventory.source(owner).unknown_fields:
            if unknown.path[: len(spec_path)] == spec_path:
                yield Premise(f"The field {unknown.field} of {name}, which podplan does not know, has no effect.")
        details = self._inventory.details_of(owner)
        if details is None:
            if standard := self._setup.admission.standard(workload.namespace):
                yield Premise(f'The pods of {name} meet PodSecurity "{standard}"; their security fields are not known.')
            return
        account = details.service_account_name or details.service_account or "default"
        if account != "default" and self._lacks_account(workload.namespace, account):
            yield Premise(f"The ServiceAccount {account}, which the namespace {workload.namespace} lacks, is created.")
        if gates := [gate.condition_type for gate in details.readiness_gates]:
            yield Premise(f"Some controller opens the readiness gate {listed(gates)} of {name}.")
        if sysctls := unsafe_sysctls(details, self._world.cluster.version.minor):
            yield Premise(f"The kubelets allow the unsafe sysctl {listed(sysctls)} of {name}.")
        if (system := details.os.name) and pod.spec.node_selector.get(OS) != system and self._systems - {system}:
            yield Premise(f"The pods of {name} go to {system} nodes; the scheduler does not read spec.os.")

    def _of_the_release(self, workload: Workload, pod: Pod) -> Iterator[Premise]:
        for need in made_too_late(self._setup.loaded, workload.owner, self._setup.release.first_event):
            late = f"the release makes it only after the hook {workload.name}"
            yield Premise(f"The {need.kind} {need.name} is there already; {late}.")
        if workload.kind.finishes and hook_of(workload.owner):
            return
        spec = pod.spec
        claims = (one.persistent_volume_claim.claim_name for one in spec.volumes if one.persistent_volume_claim)
        needed = [f"PersistentVolumeClaim/{workload.namespace}/{name}" for name in claims]
        for key in (*needed, f"PriorityClass//{spec.priority_class_name}", f"RuntimeClass//{spec.runtime_class_name}"):
            if obj := self._passing_hooks.get(key):
                yield Premise(f"The {obj.kind} {obj.name} is there, though as a hook it does not outlast a deploy.")

    def _of_finalizers(self, workload: Workload) -> Iterator[Premise]:
        """A drain waits until a pod is gone, and so do the controllers that do not surge."""
        owner = workload.owner
        holders = [(pod_template(owner).metadata, Stage.REVISION)]
        holders += ((pod.metadata, Stage.POD) for pod in self._setup.initial.terminating.get(workload, ()))
        for metadata, stage in holders:
            if names := [one for one in metadata.finalizers if one not in _BUILT_IN]:
                sentence = f"Some controller removes the finalizer {listed(names)} from the pods of {workload.name}."
                yield from (Premise(sentence, stage), Premise(sentence, Stage.EVICTION))

    def _of_quotas(self, workload: Workload) -> Iterator[Premise]:
        namespace = workload.namespace
        for limit in self._setup.first_policies.quotas(namespace):
            if scopes := unknown_scopes(limit):
                yield Premise(f"The ResourceQuota {limit.name}, with the unknown scope {listed(scopes)}, has room.")
            if namespace not in self._counts:
                self._counts[namespace] = ObjectCounts(self._world, namespace, self._stored[namespace])
            for key, at_once in self._counts[namespace].shortages(limit, workload):
                stage = Stage.REVISION if not at_once else Stage.APPLY if workload.kind.rolls else Stage.POD
                sentence = f"The ResourceQuota {limit.name} has room under {key} for what {workload.name} creates."
                yield Premise(sentence, Stage.POD if key == "count/pods" else stage)

    def _of_other_controllers(self, workload: Workload) -> Iterator[Premise]:
        if isinstance(workload.owner, OperatedSet):
            yield from (Premise(one, Stage.PLACE) for one in workload.owner.operation.premises)
            yield from (Premise(one, Stage.EVICTION) for one in workload.owner.operation.eviction_premises)
        if queue := workload.owner.metadata.labels.get(_QUEUE):
            yield Premise(f"Kueue's queue {queue} admits {workload.name}, with no change that bears on placement.")
        if workload.kind.finishes and isinstance(workload.owner, Controller):
            job = ("spec", "jobTemplate", "spec") if workload.kind.recurs else ("spec",)
            manager = value_at(self._inventory.source(workload.owner).raw, (*job, "managedBy"))
            if manager not in (None, "kubernetes.io/job-controller"):
                yield Premise(f"{manager} runs {workload.name} as the Job controller would.")
        for raw in self._others["VerticalPodAutoscaler"]:
            kind, name = (value_at(raw, ("spec", "targetRef", key)) for key in ("kind", "name"))
            # YAML reads an unquoted Off as false.
            updates = value_at(raw, ("spec", "updatePolicy", "updateMode")) not in ("Off", False)
            if updates and f"{kind}/{self._namespace_of(raw)}/{name}" == workload.id:
                resizer = value_at(raw, ("metadata", "name"))
                yield Premise(f"The pods of {name} still fit with the requests of the VerticalPodAutoscaler {resizer}.")
        stored = self._failures.stored.get(workload.id)
        if stored and (message := self._failures.message(stored)):
            yield Premise(f"The change cures what the cluster now reports of {workload.name}: {message.rstrip('.')}.")
        if (owner := custom_owner(workload)) and workload.id not in self._world.reported.has_scale:
            budgets = self._setup.first_policies.budgets
            for budget in (one for variant in self._world.variants.of(workload) for one in budgets(variant)):
                if counts_by_scale(budget):
                    needed = f"which the PodDisruptionBudget {budget.name} needs"
                    yield Premise(f"The {owner.kind} {owner.name} has a scale subresource, {needed}.", Stage.EVICTION)

    def _lacks_account(self, namespace: str, name: str) -> bool:
        """Every namespace has the account `default`, so a stored one shows that the accounts were listed."""
        accounts = self._accounts
        is_listed = any(accounts.get((one, "default")) for one in (namespace, "kube-system"))
        return is_listed and (namespace, name) not in accounts

    def _namespace_of(self, raw: Any) -> str:
        return str(value_at(raw, ("metadata", "namespace")) or self._setup.loaded.default_namespace or "default")

    @cached_property
    def _passing_hooks(self) -> dict[str, Object]:
        """By id, the hooks that a deploy does not make, or deletes again, unless an ordinary object has that id too."""
        hooks = ((obj, hook_of(obj)) for obj in self._inventory.objects)
        passing = {one.id: one for one, hook in hooks if hook and (hook.is_deleted_once_done or is_never_deployed(one))}
        for obj in self._inventory.objects if passing else ():
            if not hook_of(obj):
                passing.pop(obj.id, None)
        return passing

    @cached_property
    def _accounts(self) -> dict[tuple[str, str], bool]:
        """Whether each account of the input comes from a server."""
        accounts: dict[tuple[str, str], bool] = {}
        for raw in self._others["ServiceAccount"]:
            key = self._namespace_of(raw), str(value_at(raw, ("metadata", "name")))
            accounts[key] = accounts.get(key) or bool(value_at(raw, ("metadata", "uid")))
        return accounts

    @cached_property
    def _others(self) -> defaultdict[str, list[Any]]:
        others: defaultdict[str, list[Any]] = defaultdict(list)
        for source in self._inventory.parsed_others:
            others[source.raw["kind"]].append(source.raw)
        return others

    @cached_property
    def _stored(self) -> defaultdict[str, list[Object]]:
        stored: defaultdict[str, list[Object]] = defaultdict(list)
        for obj in self._inventory.objects:
            if obj.metadata.uid:
                stored[obj.namespace].append(obj)
        return stored

    @cached_property
    def _systems(self) -> set[str]:
        return {node.metadata.labels.get(OS, "linux") for node in self._world.nodes}
