"""Solves an integer program with OR-Tools' CP-SAT, which computes in whole numbers and counts its work."""

from functools import lru_cache

from podplan._analyses.check.proofs.program import Answer, Program

_WORK = 0.1
"""In CP-SAT's deterministic time, which is the same on every machine. It comes to about 0.3 seconds."""


def solve(program: Program) -> Answer:
    return _solve(tuple(program.most), tuple((tuple(terms.items()), least) for terms, least in program.rows))


@lru_cache(maxsize=256)
def _solve(bounds: tuple[int, ...], rows: tuple[tuple[tuple[tuple[int, int], ...], int], ...]) -> Answer:
    """Alike workloads, and alike zones, give the same program."""
    from ortools.sat.python import cp_model  # It takes half a second, and most checks never get here.

    model = cp_model.CpModel()
    variables = [model.new_int_var(0, most, "") for most in bounds]
    for terms, least in rows:
        used, factors = [variables[one] for one, _ in terms], [factor for _, factor in terms]
        model.add(cp_model.LinearExpr.weighted_sum(used, factors) >= least)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    solver.parameters.max_deterministic_time = _WORK
    solver.parameters.linearization_level = 2
    solver.parameters.catch_sigint_signal = False
    status = solver.solve(model)
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Answer(values=[solver.value(variable) for variable in variables])
    return Answer(is_infeasible=status == cp_model.INFEASIBLE)
