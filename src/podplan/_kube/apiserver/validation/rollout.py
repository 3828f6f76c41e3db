"""Validates a Rollout, as its definition and its controller do."""

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import check_labels, check_selector
from podplan._kube.apiserver.validation.resources import check_count
from podplan._kube.apiserver.validation.workloads import check_long_running
from podplan._kube.objects.pod import PREFERRED, REQUIRED
from podplan._kube.objects.rollout import AntiAffinity, BlueGreen, Canary, CanaryStep, Rollout, WorkloadReference

_NEEDS_ROUTING = "can only be used with trafficRouting"


def check_rollout(root: Field, rollout: Rollout) -> None:
    # The server stores an invalid Rollout, and one tenant's must not make a whole cluster's dump unreadable.
    if not root.is_new:
        return
    field, spec = root / "spec", rollout.spec
    if spec.workload_ref:
        _check_reference(field, rollout, spec.workload_ref)
    else:
        check_long_running(root, rollout)
    (field / "revisionHistoryLimit").not_negative(spec.revision_history_limit)
    if (spec.strategy.canary is None) == (spec.strategy.blue_green is None):
        (field / "strategy").required("exactly one of canary and blueGreen")
        return
    place, strategy = field / "strategy" / rollout.strategy_path[-1], rollout.strategy
    if isinstance(strategy, BlueGreen):
        if not strategy.active_service:
            (place / "activeService").required()
        (place / "previewReplicaCount").not_negative(strategy.preview_replica_count)
    else:
        _check_canary(place, strategy)
    stable = "activeMetadata" if isinstance(strategy, BlueGreen) else "stableMetadata"
    check_labels(place / stable / "labels", strategy.stable_metadata.labels)
    if strategy.anti_affinity:
        _check_anti_affinity(place / "antiAffinity", strategy.anti_affinity)


def _check_reference(field: Field, rollout: Rollout, reference: WorkloadReference) -> None:
    (field / "replicas").not_negative(rollout.spec.replicas)
    check_selector(field / "selector", rollout.selector)
    if rollout.template.spec.containers:
        (field / "template").forbidden("must be empty in a Rollout that has a workloadRef")
    (field / "workloadRef" / "kind").one_of(reference.kind, ("Deployment", "ReplicaSet", "PodTemplate"))
    (field / "workloadRef" / "scaleDown").one_of(reference.scale_down, ("never", "onsuccess", "progressively"))
    if not reference.name:
        (field / "workloadRef" / "name").required()


def _check_canary(field: Field, canary: Canary) -> None:
    unavailable = check_count(field / "maxUnavailable", canary.max_unavailable)
    if unavailable == check_count(field / "maxSurge", canary.max_surge, capped=False) == 0:
        (field / "maxUnavailable").invalid(canary.max_unavailable, "may not be 0 when `maxSurge` is 0")
    if canary.traffic_routing:
        (field / "trafficRouting" / "maxTrafficWeight").positive(canary.traffic_routing.max_traffic_weight)
    elif canary.dynamic_stable_scale:
        (field / "dynamicStableScale").forbidden(_NEEDS_ROUTING)
    (field / "minPodsPerReplicaSet").not_negative(canary.min_pods_per_replica_set)
    if threshold := canary.replica_progress_threshold:
        (field / "replicaProgressThreshold" / "type").one_of(threshold.type, ("Percent", "Pods"))
        (field / "replicaProgressThreshold" / "value").not_negative(threshold.value)
    for place, step in (field / "steps").each(canary.steps):
        _check_step(place, step, canary)


def _check_step(field: Field, step: CanaryStep, canary: Canary) -> None:
    if step == CanaryStep():
        field.required("one of setWeight, setCanaryScale, pause, analysis, experiment, plugin or a route")
    elif sum(one is not None for one in (step.set_weight, step.pause, step.analysis, step.experiment)) > 1:
        field.forbidden("may have only one of setWeight, pause, analysis and experiment; start each with a dash")
    if step.set_weight is not None and not 0 <= step.set_weight <= canary.full_weight:
        (field / "setWeight").invalid(step.set_weight, f"must be between 0 and {canary.full_weight}")
    if scale := step.set_canary_scale:
        if not canary.traffic_routing:
            (field / "setCanaryScale").forbidden(_NEEDS_ROUTING)
        (field / "setCanaryScale" / "replicas").not_negative(scale.replicas)
        (field / "setCanaryScale" / "weight").not_negative(scale.weight)


def _check_anti_affinity(field: Field, rule: AntiAffinity) -> None:
    if (rule.required is None) == (rule.preferred is None):
        field.required(f"exactly one of {REQUIRED} and {PREFERRED}")
    elif rule.preferred and not 1 <= rule.preferred.weight <= 100:
        (field / PREFERRED / "weight").invalid(rule.preferred.weight, "must be in the range 1-100")
