"""Compares solvers on the integer programs of a generated fleet: `python -m benchmarks.solvers`.

It needs `pip install z3-solver highspy`. Each solver runs in a process of its own, so that its import is timed.
"""

import importlib
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import files
from multiprocessing import get_context
from random import Random
from statistics import median
from typing import Any

from podplan._analyses.check.check_context import CheckContext
from podplan._analyses.check.proofs.bounds import ProofContext
from podplan._analyses.check.proofs.layout import Layout
from podplan._analyses.check.proofs.packing import Squeeze
from podplan._analyses.check.proofs.program import Answer, Program, Sum
from podplan._analyses.check.proofs.shut_out import ShutOut
from podplan._analyses.check.proofs.solver import solve
from podplan._engine.setup import Setup
from podplan._kube.objects.labels import HOSTNAME, ZONE
from podplan._sources.load import load
from podplan._sources.options import InputOptions

_FLEETS = ((24, 6), (24, 8), (180, 51), (180, 60))
"""Workloads and nodes."""
_SUBJECTS = 8


def _deployment(name: str, rng: Random) -> dict[str, Any]:
    selector = {"matchLabels": {"app": name}}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOSTNAME, "labelSelector": selector}]}
    rules: list[dict[str, Any]] = [
        {},
        {"topologySpreadConstraints": [spread]},
        {"affinity": {"podAntiAffinity": apart}},
    ]
    requests = {"cpu": f"{rng.choice([300, 500, 800])}m", "memory": "1Gi"}
    pod = {"containers": [{"name": "main", "image": "app", "resources": {"requests": requests}}], **rng.choice(rules)}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"replicas": rng.randint(2, 4), "selector": selector, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def _programs(workloads: int, nodes: int) -> Iterator[Program]:
    """For the questions that counting leaves open, after a deploy and after a zone's loss."""
    rng = Random(0)
    objects = tuple(_deployment(f"app-{number}", rng) for number in range(workloads))
    loaded = load(InputOptions(paths=objects, cluster=f"zones=3,nodes={nodes},cpu=8,memory=32Gi"))
    context = CheckContext(Setup(loaded, for_check=True), 0, None)
    for bounds in map(ProofContext(context).after, (None, next(iter(context.outages.values())))):
        for workload in list(context.setup.named)[:_SUBJECTS]:
            variant = context.world.variants.of(workload)[0]
            squeeze = Squeeze(context.relations, bounds, variant, range(workload.replicas))
            room, start = squeeze.room(), Layout(bounds, variant, squeeze.siblings, squeeze.within, at_rest=True)
            program = ShutOut(start, room, room.floaters(squeeze.siblings[-1])).program()
            if program and not squeeze.is_refuted_by_counting():
                yield program


def _with_highs(program: Program) -> Answer:
    highspy, size = importlib.import_module("highspy"), len(program.most)
    highs = highspy.Highs()
    for name, value in {"output_flag": False, "threads": 1, "mip_max_nodes": 200}.items():
        highs.setOptionValue(name, value)
    highs.addVars(size, [0] * size, program.most)
    highs.changeColsIntegrality(size, list(range(size)), [1] * size)
    for terms, least in program.rows:
        highs.addRow(least, highspy.kHighsInf, len(terms), list(terms), list(terms.values()))
    highs.run()
    if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
        return Answer(values=list(map(round, highs.getSolution().col_value)))
    return Answer(is_infeasible=highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible)


def _with_z3(program: Program) -> Answer:
    z3 = importlib.import_module("z3")

    def written(terms: Sum) -> str:
        return " ".join(f"(* {factor} x{variable})" for variable, factor in terms.items())

    context = z3.Context()
    solver = z3.SolverFor("QF_LIA", ctx=context)
    solver.set("rlimit", 1_000_000)
    bounds = (f"(declare-const x{one} Int)(assert (<= 0 x{one} {most}))" for one, most in enumerate(program.most))
    rows = (f"(assert (>= (+ 0 {written(terms)}) {least}))" for terms, least in program.rows)
    solver.from_string("".join((*bounds, *rows)))
    if (status := solver.check()) != z3.sat:
        return Answer(is_infeasible=status == z3.unsat)
    model = solver.model()
    return Answer(values=[model.eval(z3.Int(f"x{one}", context), True).as_long() for one in range(len(program.most))])


_SOLVERS: dict[str, tuple[str, Callable[[Program], Answer]]] = {
    "ortools": ("ortools.sat.python.cp_model", solve),
    "highspy": ("highspy", _with_highs),
    "z3-solver": ("z3", _with_z3),
}


def _measure(package: str, programs: list[Program]) -> str:
    module, solver = _SOLVERS[package]
    times, answers = [time.process_time()], []
    importlib.import_module(module)
    times.append(time.process_time())
    for program in programs:
        answers.append(solver(program))
        times.append(time.process_time())
    to_import, *to_solve = (1000 * (times[step + 1] - times[step]) for step in range(len(times) - 1))
    counts = Counter("refuted" if one.is_infeasible else "solved" if one.values else "open" for one in answers)
    size = sum(file.size or 0 for file in files(package) or ()) / 1e6
    repeats = "yes" if answers == list(map(solver, programs)) else "no"
    return (
        f"| {package} | {size:.0f} MB | {to_import:.0f} ms | {median(to_solve):.0f} ms | {max(to_solve):.0f} ms "
        f"| {counts['refuted']}, {counts['solved']}, {counts['open']} | {repeats} |"
    )


def main() -> int:
    programs = [program for fleet in _FLEETS for program in _programs(*fleet)]
    print("| solver | size | import | median | slowest | refuted, solved, open | repeats |\n" + "|---" * 7 + "|")
    for package in _SOLVERS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(_measure, package, programs).result(), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
