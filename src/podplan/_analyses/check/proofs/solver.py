"""Solves an integer program with OR-Tools' CP-SAT, which computes in whole numbers and counts its work."""

from functools import lru_cache

from podplan._analyses.check.proofs.program import Answer, Program

_WORK = 0.1
"""In CP-SAT's deterministic time, which is the same on every machine. It comes to about 0.3 seconds."""
_UNBOUNDED = 2**63 - 1


def solve(program: Program) -> Answer:
    return _solve(tuple(program.most), tuple((tuple(terms.items()), least) for terms, least in program.rows))


@lru_cache(maxsize=256)
def _solve(bounds: tuple[int, ...], rows: tuple[tuple[tuple[tuple[int, int], ...], int], ...]) -> Answer:
    """Alike workloads, and alike zones, give the same program."""
    # Most checks never get here. The module `cp_model` is not used, because it takes half a second to import pandas.
    from ortools.sat.python import cp_model_helper as cp_sat

    model = cp_sat.CpModelProto()
    for most in bounds:
        model.variables.add().domain.extend((0, most))
    for terms, least in rows:
        row = model.constraints.add().linear
        row.vars.extend([variable for variable, _ in terms])
        row.coeffs.extend([factor for _, factor in terms])
        row.domain.extend((least, _UNBOUNDED))
    parameters = cp_sat.SatParameters()
    parameters.num_workers = 1
    parameters.max_deterministic_time = _WORK
    parameters.linearization_level = 2
    parameters.catch_sigint_signal = False
    # Local search proves nothing, but often finds a tight packing that the exact search misses.
    for is_local in (False, True):
        parameters.use_ls_only = is_local
        solver = cp_sat.SolveWrapper()
        solver.set_parameters(parameters)
        response = solver.solve(model)  # type: ignore[no-untyped-call]
        if response.status in (cp_sat.CpSolverStatus.OPTIMAL, cp_sat.CpSolverStatus.FEASIBLE):
            return Answer(values=list(response.solution))
        if response.status == cp_sat.CpSolverStatus.INFEASIBLE:
            return Answer(is_infeasible=True)
    return Answer()
