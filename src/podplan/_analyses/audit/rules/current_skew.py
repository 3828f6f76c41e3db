"""`current-skew`: running pods that are more uneven than their spread constraint asks."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from podplan._analyses.audit.fleet import AuditedWorkload, Fleet, Hit
from podplan._analyses.rule import Rule
from podplan._kube.cluster.pod_class import PodClass, Spread
from podplan._kube.controllers.templates import pod_from
from podplan._kube.objects.labels import HOSTNAME
from podplan._kube.objects.pod import Pod, PodSpec
from podplan._kube.objects.workloads import pod_template
from podplan._kube.scheduling.plugins.pod_topology_spread import SpreadCounts
from podplan._wording import counted, listed, natural_order

RULE = Rule(
    "current-skew",
    "warning",
    "Running pods are more uneven than a constraint's maxSkew",
    "Spread constraints apply only when a pod is placed. Rollouts, scaling in, outages and new nodes leave "
    "pods uneven, and nothing moves them back.",
    "Restart the workload, or run the descheduler. A Deployment's restart evens the pods out only with "
    "matchLabelKeys: [pod-template-hash] on the constraint.",
)
_MOST_DOMAINS_LISTED = 6


def find(fleet: Fleet) -> Iterator[Hit]:
    asked = {workload: list(_revisions(fleet, workload)) for workload in fleet.audited}
    _add_running_pods(fleet, [spread for classes in asked.values() for cls in classes for spread in cls.spread])
    for workload, classes in asked.items():
        skewed: dict[tuple[str, bool], SpreadCounts] = {}
        for cls in classes:
            for spread in fleet.scheduler.spread_counts(cls):
                if spread.skew > spread.rule.max_skew and spread.rule.selects(cls):
                    skewed.setdefault((spread.rule.topology_key, spread.rule.hard), spread)
        yield from (_hit(fleet, workload, spread) for spread in skewed.values())


def _add_running_pods(fleet: Fleet, constraints: list[Spread]) -> None:
    """Only a pod's namespace and the labels that some constraint reads matter, which leaves few classes."""
    selectors = [spread.query.selector for spread in constraints if spread.query.selector]
    read = {key for one in selectors for key in (*one.match_labels, *(each.key for each in one.match_expressions))}
    namespaces = {namespace for spread in constraints for namespace in spread.query.namespaces}
    for workload in fleet.workloads:
        if workload.obj.namespace not in namespaces:
            continue
        nodes_by_labels = defaultdict(list)
        for pod in fleet.running(workload):
            labels = tuple(label for label in pod.metadata.labels.items() if label[0] in read)
            nodes_by_labels[labels].append(pod.spec.node_name)
        for labels, nodes in nodes_by_labels.items():
            cls = PodClass(workload.obj.namespace, dict(labels), PodSpec(), None, None)
            for node in nodes:
                fleet.cluster.add(cls, fleet.cluster.index_of(node))


def _revisions(fleet: Fleet, workload: AuditedWorkload) -> Iterator[PodClass]:
    """The running template, with the labels of each set of pods that `matchLabelKeys` counts apart."""
    obj = workload.earliest
    written = pod_template(obj).spec
    # Soft spread over hosts gives way to load by design.
    constraints = tuple(
        one for one in written.topology_spread_constraints if one.is_hard or one.topology_key != HOSTNAME
    )
    if not constraints:
        return
    # Admission adds a RuntimeClass's node selector, but may also fold a made-up revision into the constraints.
    admitted = fleet.admitted(obj if isinstance(obj, Pod) else pod_from(obj, ""))
    spec = replace(admitted.spec, topology_spread_constraints=constraints, volumes=())
    keys = [key for constraint in constraints for key in constraint.match_label_keys]
    for pod in {tuple(map(pod.metadata.labels.get, keys)): pod for pod in fleet.running(workload)}.values():
        yield PodClass(pod.namespace, pod.metadata.labels, spec, None, None)


def _hit(fleet: Fleet, workload: AuditedWorkload, spread: SpreadCounts) -> Hit:
    rule, counts, skew = spread
    domains = sorted(counts, key=lambda domain: (-counts[domain], natural_order(domain)))
    if len(domains) > _MOST_DOMAINS_LISTED:
        domains = [domains[0], domains[-1]]
    spelt = listed((f"{counts[domain]:,} in {domain}" for domain in domains), _MOST_DOMAINS_LISTED)
    message = f"The skew over {rule.topology_key} is {skew:,}, above the maxSkew of {rule.max_skew:,}: {spelt}."
    if len(counts) < (rule.source.min_domains or 0):
        message += f" With {counted(len(counts), 'domain')}, fewer than minDomains, the minimum counts as zero."
    if not rule.hard:
        message += " The constraint is ScheduleAnyway, so the scheduler only prefers to keep it."
    for own in fleet.pod_class(workload).spread:
        if (own.topology_key, own.hard) == (rule.topology_key, rule.hard):
            return Hit.in_pod_spec(workload, message, own.path, f"the skew is {skew:,} now")
    # An update in the manifests has removed the constraint.
    return Hit(workload.id, message, workload.obj)
