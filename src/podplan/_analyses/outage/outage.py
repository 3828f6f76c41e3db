"""`outage`: the worst case of each service, under the loss of each zone and of its worst node."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from podplan._analyses.check.check import CheckOptions, work_for_each
from podplan._analyses.check.check_context import IN_ORDER_RUNS, CheckContext
from podplan._analyses.check.decide import RUNS_FOR_UNGUARDED
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.rules.zone_recovery import FORCE_DELETE
from podplan._analyses.environments import Deadline
from podplan._analyses.growth import grown
from podplan._analyses.names import chosen_workloads
from podplan._analyses.narration import caveats
from podplan._analyses.outage.cases import Column
from podplan._analyses.outage.worst import WorstCases
from podplan._analyses.services.groups import ServiceGroup
from podplan._analyses.services.quorum import refuse_bad_quorums
from podplan._engine.budget import OutOfBudget, has_passed
from podplan._engine.setup import Setup
from podplan._engine.state.workload import Workload
from podplan._results import IMPACTS, NotChecked, Outage, OutageReport, ServiceOutage
from podplan._sources.loaded import Loaded
from podplan._wording import listed, natural_order

DEPLOYS = RUNS_FOR_UNGUARDED["warning"]
_OUT_OF_TIME = "the time that --budget allows ran out first"


def run_outage(loaded: Loaded, options: CheckOptions) -> OutageReport:
    """Raises InputError."""
    deadline = Deadline(options.budget_seconds).end
    refuse_bad_quorums(loaded.manifests)
    build = partial(Setup, together=options.together, for_check=True)
    setup = build(grown(loaded, build, deadline))
    chosen = chosen_workloads(options.workloads, setup.world.workloads, loaded.ownership)
    work = work_for_each(len(setup.named))
    setup.named |= dict.fromkeys(chosen)
    context = CheckContext(setup, options.seed, deadline)
    services = services_among(context, chosen or setup.named)
    refuse_bad_quorums(loaded.cluster, _ids(services) - {one.id for one in loaded.manifests.objects})
    zones = sorted(context.outages, key=natural_order)
    surveyed: list[WorstCases] = []
    unseen, is_complete = deque(services), False
    with suppress(OutOfBudget):
        proofs = ProofContext(context)
        while unseen:
            surveyed += _first_run(proofs, unseen[0], [*zones, None])
            unseen.popleft()
        _further_runs(context, surveyed, work, options.progress)
        is_complete = not has_passed(deadline)
    outages = [Outage(lost=zone, kind="zone", services=_rows(surveyed, zone)) for zone in zones]
    outages += _node_outage(context, surveyed)
    outages.sort(key=lambda one: [row.badness for row in one.services], reverse=True)
    return OutageReport(
        complete=is_complete,
        outages=tuple(outages if surveyed else ()),
        assumptions=tuple(dict.fromkeys((*caveats.assumptions(setup), *_assumptions(context, surveyed)))),
        not_checked=(
            *caveats.not_checked(setup),
            *(NotChecked(object=one.name, why=_OUT_OF_TIME) for one in (unseen if surveyed else ())),
        ),
    )


def services_among(context: CheckContext, workloads: Iterable[Workload]) -> list[ServiceGroup]:
    return list(dict.fromkeys(filter(None, map(context.services.get, context.setup.modelled(workloads)))))


def _ids(services: Sequence[ServiceGroup]) -> set[str]:
    return {name for one in services for name in (one.name, *(member.id for member in one.members))}


def _first_run(proofs: ProofContext, service: ServiceGroup, columns: Sequence[Column]) -> list[WorstCases]:
    """It gives nothing for a service that is scaled to zero."""
    proofs.context.budget(1).spend(0)
    worst = WorstCases(proofs, service, columns)
    worst.observe(proofs.context.deploy(0), shared=True)
    return [worst] if worst.cases else []


def _further_runs(
    context: CheckContext,
    surveyed: Sequence[WorstCases],
    work: int,
    progress: Callable[[int, int, str], None] | None = None,
) -> None:
    """Every service gets the cheap runs and the proofs before any is searched."""
    for number in range(1, DEPLOYS if context.script else IN_ORDER_RUNS):
        for one in surveyed:
            context.budget(1).spend(0)
            one.observe(context.deploy(number), number, shared=True, in_full=number < IN_ORDER_RUNS)
    for done, one in enumerate(surveyed, 1):
        one.live()
        one.prove()
        if progress:
            progress(done, 2 * len(surveyed), one.service.name)
    for done, one in enumerate(surveyed, len(surveyed) + 1):
        one.search(work)
        one.prove()
        context.forget_runs()
        if progress:
            progress(done, 2 * len(surveyed), one.service.name)


def _node_outage(context: CheckContext, surveyed: Sequence[WorstCases]) -> list[Outage]:
    """It is named after the node that is the worst for the most services, weighed by their impact."""
    nodes = context.world.nodes
    weights: Counter[int] = Counter()
    for one in surveyed:
        weights.update(dict.fromkeys(one.worst_nodes, (len(surveyed) + 1) ** IMPACTS.index(one.cases[None].impact)))
    names = {one: nodes[max(one.worst_nodes, key=weights.__getitem__)].name for one in surveyed if one.worst_nodes}
    worst = max(weights, key=weights.__getitem__, default=0)
    return [Outage(lost=nodes[worst].name, kind="node", services=_rows(surveyed, None, names))] if nodes else []


def _rows(
    surveyed: Sequence[WorstCases], column: Column, nodes: Mapping[WorstCases, str] | None = None
) -> tuple[ServiceOutage, ...]:
    rows = []
    for one in sorted(surveyed, key=lambda one: one.service.name):
        case, (bound, doubt) = one.cases[column], one.bound(column)
        row = ServiceOutage(
            name=one.service.name,
            workloads=tuple(member.id for member in one.service.members),
            replicas=case.replicas,
            left=case.left,
            recovered=case.recovered,
            impact=case.impact,
            quorum=one.service.quorum(case.replicas),
            proved=doubt is None,
            bound=bound,
            doubt=doubt,
            node=nodes.get(one) if nodes else None,
        )
        rows.append(row)
    return tuple(sorted(rows, key=lambda row: row.badness, reverse=True))


def _assumptions(context: CheckContext, surveyed: Sequence[WorstCases]) -> Iterator[str]:
    if not context.outages:
        yield "No node has a zone, so only the loss of a node is judged."
    if any(member.kind.has_ordinals for one in surveyed for member in one.service.members):
        yield FORCE_DELETE
    if groups := [one.name for one in context.setup.loaded.node_groups if one.spares and not one.is_stated]:
        yield f"cluster-autoscaler adds no node to {listed(groups, 6, joiner='or')}, whose limits are not stated."
    for one in surveyed:
        if any(one.bound(column)[1] == "premises" for column in one.cases):
            yield from (*one.limits.premises_of_deploy, *one.limits.premises_of_recovery)
    patterns = context.setup.loaded.quorums
    known = {
        *context.world.workloads,
        *_ids(list(context.services.values())),
        *(one.id for one in context.setup.objects),
    }
    if unused := [one for one in patterns if not any(fnmatchcase(name, one) for name in known)]:
        yield f"The config file gives a quorum for {listed(unused)}, which the input does not have."
