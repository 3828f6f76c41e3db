"""Says who holds the quota that has no room for a pod or a claim."""

from collections import Counter

from podplan._analyses.narration.room import MOST_TENANTS
from podplan._engine.state.policies import Denial
from podplan._engine.state.state import State
from podplan._engine.state.workload import PodVariant
from podplan._engine.workloads.creation import quota_used, quota_used_by
from podplan._kube.controllers.quota import exceeded, spelled, usage
from podplan._kube.objects.policy import ResourceQuota
from podplan._kube.objects.quantity import amount
from podplan._wording import listed


def who_holds_the_quota(state: State, variant: PodVariant, denial: Denial) -> str:
    """A sentence on the first limit that is passed, if one still is."""
    limit = denial.quota
    assert limit
    asked, used = dict(denial.asked) or usage(limit, variant.cls.spec), quota_used(state, limit)
    key = next(iter(exceeded(limit, used, asked)), None)
    if key is None:
        return ""
    hard = amount(key, limit.spec.hard[key])
    needs, total = f"It needs {spelled(key, asked[key])} of {key}", spelled(key, hard)
    if asked[key] > hard:
        return f"{needs}, and the quota allows {total} in all."
    shares = _shares(state, limit, key)
    if unseen := max(0, used[key] - shares.total()):
        shares["other objects in the cluster take"] = unseen
    largest, rest = shares.most_common()[:MOST_TENANTS], shares.most_common()[MOST_TENANTS:]
    if rest:
        largest.append(("the rest take", sum(share for _, share in rest)))
    held = listed((f"{who} {spelled(key, share)}" for who, share in largest), len(largest))
    return f"{needs}, and of the quota's {total}, {held}."


def _shares(state: State, limit: ResourceQuota, key: str) -> Counter[str]:
    policies, shares = state.policies, Counter[str]()
    for workload in state.world.in_namespace[limit.namespace]:
        held = sum(value for name, value in quota_used_by(state, limit, workload) if name == key)
        shares[f"{workload.id} takes"] = held
    for name, claim in policies.claims.items():
        if claim.namespace == limit.namespace and name not in policies.refused_claims:
            shares[f"the claim {claim.name} takes"] = policies.claim_usage(limit, claim).get(key, 0)
    return +shares
