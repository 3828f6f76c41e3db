"""StatefulSets: a pod for each ordinal, with disks of its own."""

from collections.abc import Iterator, Sequence

from podplan._engine.state.claims import delete_claim
from podplan._engine.state.pods import NOWHERE, SETTLED, UNBOUND, Desired, Pods
from podplan._engine.state.state import State
from podplan._engine.state.step import Option, Step
from podplan._engine.state.workload import PodVariant
from podplan._engine.workloads.controller import Adopted
from podplan._engine.workloads.creation import Create, CreateClaim
from podplan._engine.workloads.members import Delete, MemberController
from podplan._kube.apiserver.admission.admit import Admission
from podplan._kube.cluster.storage import claim_key
from podplan._kube.controllers.stateful_set import gets_new_template, max_unavailable, plan
from podplan._kube.controllers.templates import claims_from
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import StatefulSet
from podplan._kube.versions import KubeVersion


class _DeleteMember(Delete):
    def take(self, state: State, option: Option) -> None:
        super().take(state, option)
        variant, phase = option[1]
        if phase in UNBOUND:  # It is gone at once, and may have claims that are bound already.
            StatefulSetController(self.workload).pod_is_gone(state, variant)


class StatefulSetController(MemberController[StatefulSet]):
    def adopt(self, pods: list[Pod], history: Sequence[Object], admission: Admission) -> Adopted:
        status = self.owner().status
        return self.adopt_members(pods, history, admission, (status.current_revision, status.update_revision))

    def applied(self, pods: Pods, asked: Desired) -> Desired:
        before = pods.desired
        if before is None:
            return asked
        finished = all(variant.revision is before.newest for variant, _ in pods.groups)
        current = before.newest if finished else before.revisions[0]
        return asked._replace(revisions=tuple(dict.fromkeys((current, asked.newest))), sizes=())

    def steps(self, state: State, pods: Pods, desired: Desired) -> Iterator[Step]:
        spec, newest = self.owner(desired).spec, desired.newest
        roster = pods.roster(newest)
        planned = plan(spec, desired.replicas, roster.members, state.world.cluster.version)
        for ordinal in planned.create:
            revision = newest if gets_new_template(spec, ordinal) else desired.revisions[0]
            variant = state.world.variants.new(revision, ordinal)
            claims = state.policies.rationed_claims(revision.owner, ordinal)
            missing: list[Step] = [
                CreateClaim(variant, claim) for claim in claims if claim_key(claim) not in pods.claims
            ]
            yield from missing or [Create(variant, {NOWHERE: 1})]
        for slot in map(roster.holder, planned.delete):
            yield _DeleteMember([(*slot, next(iter(pods.groups[slot])))])

    def pod_is_gone(self, state: State, variant: PodVariant) -> None:
        if desired := state.pods(self.workload).desired:
            owner = self.owner(desired)
            scaled_away = variant.ordinal not in owner.ordinals(desired.replicas)
            if scaled_away and owner.spec.persistent_volume_claim_retention_policy.when_scaled == "Delete":
                for claim in claims_from(owner, variant.ordinal):
                    delete_claim(state, self.workload, claim_key(claim))
                    pods = state.edit(self.workload)
                    pods.claims = {key: one for key, one in pods.claims.items() if key != claim_key(claim)}

    def shortfall(self, state: State, pods: Pods, desired: Desired) -> int:
        spec = self.owner(desired).spec
        by_hand = spec.update_strategy.type == "OnDelete"
        done = {
            one.ordinal
            for one, phase in pods.groups
            if phase in SETTLED
            and (one.revision is desired.newest or by_hand or not gets_new_template(spec, one.ordinal))
        }
        return sum(ordinal not in done for ordinal in spec.ordinals.of(desired.replicas))

    def most_pods(self, replicas: int, *, rolling: bool) -> int:
        return replicas

    def replaces_every_pod(self) -> bool:
        return not (self.updates_by_hand() or self.owner().spec.update_strategy.rolling_update.partition)

    def replaces_one_at_a_time(self, version: KubeVersion) -> bool:
        return max_unavailable(self.owner().spec, self.workload.replicas, version) == 1

    def shrinks_in_order(self) -> bool:
        return self.owner().spec.pod_management_policy != "Parallel"
