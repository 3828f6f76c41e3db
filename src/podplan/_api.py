"""The commands as Python functions. Each imports only what it needs."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack, cast

from podplan._analyses.catalogue import CHECK_RULES, PLAN_RULES
from podplan._analyses.explain.result import Explanation
from podplan._errors import InputError
from podplan._results import OutageReport, Plan, Report, Simulation
from podplan._sources.load import load, load_environments, require_workloads, update_reader
from podplan._sources.loaded import Loaded
from podplan._sources.options import InputOptions, Manifest

_Path = str | os.PathLike[str]


class _Inputs(TypedDict, total=False):
    """The input flags of the command line."""

    cluster: _Path | None
    values: Iterable[_Path]
    sets: Iterable[str]
    release_name: str | None
    api_versions: Iterable[str]
    exclude: Iterable[str]
    environment: _Path | None
    download: bool
    operators: Iterable[Mapping[str, Any]]
    quorums: Mapping[str, int | str]
    namespace: str | None
    kube_version: str | None
    scheduler_config: _Path | None
    descheduler_policy: _Path | None
    live: bool
    kubeconfig: _Path | None
    context: str | None


def check(
    *manifests: Manifest,
    steps: Iterable[str] = (),
    only: Iterable[str] = (),
    workloads: Iterable[str] = (),
    together: bool = False,
    budget: float | None = None,
    seed: int = 0,
    **inputs: Unpack[_Inputs],
) -> Report:
    """Asks each rule of each workload, over every order of events, once the steps are taken. Raises InputError."""
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._reports.gate.judging import check_each, final_report, waived

    rules = _rules(only)
    deadline = Deadline(budget)
    environments = _environments(_options(manifests, inputs), steps)
    options = CheckOptions(only=rules, workloads=_several(workloads), seed=seed, together=together)
    answers, add_fixes = check_each(environments, options, deadline)
    return final_report(waived(answers), add_fixes=add_fixes)


def plan(
    *manifests: Manifest,
    base: _Path | None = None,
    only: Iterable[str] = (),
    workloads: Iterable[str] = (),
    together: bool = False,
    budget: float | None = None,
    seed: int = 0,
    **inputs: Unpack[_Inputs],
) -> Plan:
    """What the change from `base`, a Git revision or a path, breaks and mends. Raises InputError.

    It changes the working directory while it reads a revision.
    """
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.plan.plan import Planner, with_default_path
    from podplan._reports.gate.judging import final_report, waived

    rules = _rules(only, (*CHECK_RULES, *PLAN_RULES))
    options = CheckOptions(only=rules, workloads=_several(workloads), seed=seed, together=together)
    deadline = Deadline(budget)
    planner = Planner(with_default_path(_options(manifests, inputs)), base, options.workloads)
    answers = waived(planner.judge(options, deadline))
    return cast(Plan, final_report(answers, add_fixes=planner.with_fixes, join=planner.joined))


def outage(
    *manifests: Manifest,
    steps: Iterable[str] = (),
    workloads: Iterable[str] = (),
    together: bool = False,
    budget: float | None = None,
    seed: int = 0,
    **inputs: Unpack[_Inputs],
) -> OutageReport:
    """What is left of each service when a zone, or its worst node, is lost. Raises InputError."""
    from podplan._analyses.check.check import CheckOptions
    from podplan._analyses.environments import Deadline
    from podplan._analyses.outage.environments import outage_of_each

    deadline = Deadline(budget)
    environments = _environments(_options(manifests, inputs), steps)
    options = CheckOptions(workloads=_several(workloads), seed=seed, together=together)
    return outage_of_each(environments, options, deadline)


def simulate(
    *manifests: Manifest,
    steps: Iterable[str] = (),
    all_outcomes: bool = False,
    together: bool = False,
    budget: float | None = None,
    seed: int = 0,
    **inputs: Unpack[_Inputs],
) -> Simulation:
    """Deploys, then takes each step, such as `"drain node-1"`. Raises InputError."""
    from podplan._analyses.environments import Deadline
    from podplan._analyses.simulate.simulate import run_simulation

    deadline = Deadline(budget)
    options = _options(manifests, inputs)
    loaded = load(options)
    require_workloads(loaded)
    return run_simulation(
        loaded,
        _several(steps),
        all_outcomes=all_outcomes,
        seed=seed,
        together=together,
        budget_seconds=deadline.share(),
        read=update_reader(options, loaded),
    )


def explain(
    *manifests: Manifest, pod: str | None = None, message: str | None = None, **inputs: Unpack[_Inputs]
) -> Explanation:
    """Why a pod goes where it does, or nowhere. Raises InputError.

    `pod` is `NAMESPACE/NAME` or a workload's id, and by default the one Pending pod. `message` is pasted text.
    """
    from podplan._analyses.explain.explain import run_explain
    from podplan._analyses.explain.incident.inputs import sort_inputs

    options, pasted = sort_inputs(_options(manifests, inputs), message)
    return run_explain(load(options) if options else None, pod, pasted)


def audit(*manifests: Manifest, **inputs: Unpack[_Inputs]) -> Report:
    """Asks the rules that need no search. Raises InputError."""
    from podplan._reports.gate.judging import audit_each, final_report, waived

    return final_report(waived(audit_each(load_environments(_options(manifests, inputs)))))


def _environments(options: InputOptions, steps: Iterable[str]) -> list[Loaded]:
    from podplan._analyses.simulate.script import with_steps

    environments = with_steps(load_environments(options), _several(steps), options)
    require_workloads(*environments)
    return environments


def _rules(only: Iterable[str], known: tuple[str, ...] = CHECK_RULES) -> tuple[str, ...]:
    rules = _several(only)
    if unknown := [rule for rule in rules if rule not in known]:
        raise InputError.of(f"{unknown[0]!r} is not one of {', '.join(known)}", field="only")
    return rules


def _options(manifests: tuple[Manifest, ...], inputs: _Inputs) -> InputOptions:
    if unknown := inputs.keys() - _Inputs.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    from podplan._reports.gate.config import given_quorums, operator_entries

    return InputOptions(
        paths=manifests,
        cluster=_text(inputs.get("cluster")),
        values=_several(inputs.get("values", ())),
        sets=_several(inputs.get("sets", ())),
        release_name=inputs.get("release_name"),
        api_versions=_several(inputs.get("api_versions", ())),
        exclude=_several(inputs.get("exclude", ())),
        environment=_text(inputs.get("environment")),
        operators=operator_entries(entries) if (entries := list(inputs.get("operators", ()))) else (),
        quorums=given_quorums(inputs.get("quorums", {})),
        download=inputs.get("download", False),
        namespace=inputs.get("namespace"),
        kube_version=inputs.get("kube_version"),
        scheduler_config=_text(inputs.get("scheduler_config")),
        descheduler_policy=_text(inputs.get("descheduler_policy")),
        live=inputs.get("live", False),
        kubeconfig=_text(inputs.get("kubeconfig")),
        context=inputs.get("context"),
    )


def _text(path: _Path | None) -> str | None:
    return None if path is None else os.fspath(path)


def _several(items: _Path | Iterable[_Path]) -> tuple[str, ...]:
    """A lone string is one item, not its letters."""
    return (os.fspath(items),) if isinstance(items, str | os.PathLike) else tuple(os.fspath(item) for item in items)
