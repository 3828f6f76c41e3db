"""Validates the kinds that make pods."""

from podplan._kube.apiserver.validation.faults import Field
from podplan._kube.apiserver.validation.names import check_dns_label, check_selector, is_dns_label
from podplan._kube.apiserver.validation.pods import check_template
from podplan._kube.apiserver.validation.resources import check_count
from podplan._kube.apiserver.validation.storage import check_claim_spec
from podplan._kube.objects.meta import LabelSelector
from podplan._kube.objects.pod import PodTemplateSpec
from podplan._kube.objects.raw import value_at
from podplan._kube.objects.rollout import Rollout
from podplan._kube.objects.selectors import format_selector, matches
from podplan._kube.objects.workloads import (
    CronJob,
    DaemonSet,
    Deployment,
    Job,
    JobSpec,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
)
from podplan._kube.versions import Behaviour

_LongRunning = Deployment | Rollout | ReplicaSet | ReplicationController | StatefulSet | DaemonSet


def check_long_running(root: Field, workload: _LongRunning) -> None:
    """Checks the replicas, selector and template of a workload whose pods run for ever, unlike a Job's."""
    field, template = root / "spec", workload.template
    if not isinstance(workload, DaemonSet):
        (field / "replicas").not_negative(workload.spec.replicas)
    (field / "minReadySeconds").not_negative(workload.spec.min_ready_seconds)
    if isinstance(workload, ReplicationController) and workload.selector.is_empty:
        (field / "selector").required()
    elif workload.selector is not None and workload.selector.is_empty:
        (field / "selector").invalid({}, f"empty selector is invalid for {workload.kind.lower()}")
    if not isinstance(workload, ReplicationController):
        check_selector(field / "selector", workload.selector)
    if workload.selector is None and not isinstance(workload, DaemonSet):
        (field / "selector").required()
    else:
        _check_selects_own_pods(field, workload.selector, template)
    check_template(field / "template", template)
    pod = field / "template" / "spec"
    (pod / "restartPolicy").one_of(template.spec.restart_policy, ("Always",))
    if template.spec.active_deadline_seconds is not None and field.is_new:
        (pod / "activeDeadlineSeconds").forbidden(f"activeDeadlineSeconds in {workload.kind} is not Supported")


def _check_selects_own_pods(field: Field, selector: LabelSelector | None, template: PodTemplateSpec) -> None:
    broken = any(fault.path[:2] == ("spec", "selector") for fault in field.review.faults)
    if not broken and not matches(selector, template.metadata.labels):
        detail = "`selector` does not match template `labels`" + ("" if selector else "; spec.selector is not set")
        (field / "template" / "metadata" / "labels").invalid(template.metadata.labels, detail)


def check_deployment(root: Field, deployment: Deployment) -> None:
    check_long_running(root, deployment)
    field, spec = root / "spec", deployment.spec
    (field / "strategy" / "type").called(field / "strategy").one_of(spec.strategy.type, ("Recreate", "RollingUpdate"))
    rolling = field / "strategy" / "rollingUpdate"
    if spec.strategy.type == "Recreate" and rolling.is_written:
        rolling.forbidden("may not be specified when strategy `type` is 'Recreate'")
    elif spec.strategy.type == "RollingUpdate":
        unavailable = check_count(rolling / "maxUnavailable", spec.strategy.rolling_update.max_unavailable)
        surge = check_count(rolling / "maxSurge", spec.strategy.rolling_update.max_surge, capped=False)
        if unavailable == surge == 0:
            (rolling / "maxUnavailable").invalid(
                spec.strategy.rolling_update.max_unavailable, "may not be 0 when `maxSurge` is 0"
            )
    (field / "revisionHistoryLimit").not_negative(spec.revision_history_limit)
    if spec.progress_deadline_seconds <= spec.min_ready_seconds:
        (field / "progressDeadlineSeconds").invalid(
            spec.progress_deadline_seconds, "must be greater than minReadySeconds"
        )


def check_stateful_set(root: Field, stateful_set: StatefulSet) -> None:
    check_long_running(root, stateful_set)
    field, spec = root / "spec", stateful_set.spec
    if spec.pod_management_policy not in ("OrderedReady", "Parallel"):
        (field / "podManagementPolicy").invalid(spec.pod_management_policy, "must be 'OrderedReady' or 'Parallel'")
    strategy, rolling = spec.update_strategy, field / "updateStrategy" / "rollingUpdate"
    if strategy.type == "RollingUpdate":
        (rolling / "partition").not_negative(strategy.rolling_update.partition)
        unavailable = strategy.rolling_update.max_unavailable
        known = field.has(Behaviour.STATEFUL_SET_MAX_UNAVAILABLE)
        if known and check_count(rolling / "maxUnavailable", unavailable) == 0:
            (rolling / "maxUnavailable").invalid(unavailable, "cannot be 0")
    elif strategy.type != "OnDelete":
        place = (field / "updateStrategy" / "type").called(field / "updateStrategy")
        place.invalid(strategy.type, "must be 'RollingUpdate' or 'OnDelete'")
    elif rolling.is_written:
        rolling.forbidden("only allowed for updateStrategy 'RollingUpdate'")
    # The name of the Service becomes each pod's subdomain.
    if (service := value_at(root.review.raw, ("spec", "serviceName"))) and isinstance(service, str):
        check_dns_label(field / "serviceName", service)
    (field / "ordinals" / "start").not_negative(spec.ordinals.start)
    retention, kept = field / "persistentVolumeClaimRetentionPolicy", spec.persistent_volume_claim_retention_policy
    (retention / "whenDeleted").one_of(kept.when_deleted, ("Retain", "Delete"))
    (retention / "whenScaled").one_of(kept.when_scaled, ("Retain", "Delete"))
    if field.has(Behaviour.CLAIM_TEMPLATES_VALIDATED) and field.is_new:
        for place, template in (field / "volumeClaimTemplates").each(spec.volume_claim_templates):
            check_claim_spec(place / "spec", template.spec)
            if not template.metadata.name:
                (place / "metadata" / "name").called(field / "template" / "spec" / "volumes" / 0 / "name").required()


def check_daemon_set(root: Field, daemon_set: DaemonSet) -> None:
    check_long_running(root, daemon_set)
    field, strategy = root / "spec" / "updateStrategy", daemon_set.spec.update_strategy
    (field / "type").called(field).one_of(strategy.type, ("RollingUpdate", "OnDelete"))
    (root / "spec" / "revisionHistoryLimit").not_negative(daemon_set.spec.revision_history_limit)
    if strategy.type == "RollingUpdate":
        rolling = field / "rollingUpdate"
        unavailable = check_count(rolling / "maxUnavailable", strategy.rolling_update.max_unavailable)
        surge = check_count(rolling / "maxSurge", strategy.rolling_update.max_surge)
        if unavailable and surge:
            (rolling / "maxSurge").invalid(
                strategy.rolling_update.max_surge, "may not be set when maxUnavailable is non-zero"
            )
        elif unavailable == surge == 0:
            (rolling / "maxUnavailable").required("cannot be 0 when maxSurge is 0")


def check_job(root: Field, job: Job) -> None:
    field, selector = root / "spec", job.spec.selector
    _check_job_spec(field, job.spec)
    check_indexed_hostnames(root, job.name, job.spec)
    check_selector(field / "selector", selector)
    if job.spec.manual_selector:
        if selector is None:
            (field / "selector").required()
        _check_selects_own_pods(field, selector, job.template)
    elif selector is not None and field.is_new:
        generated = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), job.name)
        if not matches(selector, generated):
            (field / "selector").invalid(format_selector(selector), "`selector` not auto-generated")


def check_indexed_hostnames(root: Field, name: str, spec: JobSpec) -> None:
    """Each pod of an Indexed Job has the Job's name and its own index as its hostname."""
    completions = 1 if spec.completions is None else spec.completions
    last = f"{name}-{completions - 1}"
    if root.is_new and name and spec.completion_mode == "Indexed" and completions > 0 and not is_dns_label(last):
        (root / "metadata" / "name").invalid(name, f"will not able to create pod with invalid DNS label: {last}")


def check_cron_job(root: Field, cron_job: CronJob) -> None:
    field, spec = root / "spec", cron_job.spec
    if not spec.schedule:
        (field / "schedule").required(bears_on_placement=False)
    (field / "concurrencyPolicy").one_of(spec.concurrency_policy, ("Allow", "Forbid", "Replace"))
    _check_job_spec(field / "jobTemplate" / "spec", spec.job_template.spec)


def _check_job_spec(field: Field, spec: JobSpec) -> None:
    (field / "parallelism").not_negative(spec.parallelism)
    (field / "completions").not_negative(spec.completions)
    (field / "completionMode").one_of(spec.completion_mode, ("NonIndexed", "Indexed"))
    if spec.completion_mode == "Indexed" and spec.completions is None and (field / "parallelism").is_written:
        (field / "completions").required("when completion mode is Indexed")
    check_template(field / "template", spec.template)
    if spec.template.spec.restart_policy == "Always":
        (field / "template" / "spec" / "restartPolicy").required('valid values: "OnFailure", "Never"')
