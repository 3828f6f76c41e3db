"""Asks `podplan.explain` what the real scheduler was asked, and names the differences."""

import json
import tempfile
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import podplan
from conformance.decisions.case import Answer, Case, Recording, pod_id
from conformance.plane.client import Json

Form = Literal["stored", "written"]
STORED_FORM_EVERY = 4
FEWEST_NODES_SAMPLED = 100
SCORED_NODE_BY_NODE = ("NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality")
"""The other plugins scale their scores by the other nodes in the sample."""


class Difference(NamedTuple):
    field: str
    real: object
    podplan: object


class Mismatch(NamedTuple):
    probe: int
    form: Form
    """If only the written objects show it, the cause lies in defaults or admission."""
    difference: Difference


def mismatches(recording: Recording) -> Iterator[Mismatch]:
    """At most one for each probe."""
    for probe, real in enumerate(recording.answers):
        written = _mismatch(recording, probe, "written")
        also_stored = not real.refused and (written or probe % STORED_FORM_EVERY == 0)
        if found := (also_stored and _mismatch(recording, probe, "stored")) or written:
            yield found


def _mismatch(recording: Recording, probe: int, form: Form) -> Mismatch | None:
    case = case_in(form, recording)
    ours = ask_podplan(case, case.probes[probe], recording.kube_version)
    difference = first_difference(recording.answers[probe], ours)
    return Mismatch(probe, form, difference) if difference else None


def case_in(form: Form, recording: Recording) -> Case:
    return recording.stored if form == "stored" else recording.case


def ask_podplan(case: Case, probe: Json, kube_version: str) -> Answer:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        Path(config.name).write_text(json.dumps(case.config))
        try:
            found = podplan.explain(
                *case.objects,
                probe,
                pod=pod_id(probe),
                kube_version=kube_version,
                scheduler_config=config.name if case.config else None,
            )
        except podplan.InputError as error:
            return Answer(refused=str(error))
        except Exception:  # One crash must not end a run of thousands.
            return Answer(message=traceback.format_exc(limit=-2))
    return Answer(
        feasible=sorted(found.feasible),
        scores=found.scores,
        totals=found.totals,
        best=sorted(found.best),
        message=found.message,
        nominated=found.nominated,
        victims=sorted(found.victims),
    )


def first_difference(real: Answer, ours: Answer) -> Difference | None:
    if real.refused or ours.refused:
        return None if real.refused and ours.refused else Difference("refused", real.refused, ours.refused)
    fields = ["message", "nominated", "victims"]
    sampled = len(real.feasible) >= FEWEST_NODES_SAMPLED and set(real.feasible) < set(ours.feasible)
    for field in fields if sampled else [*fields, "feasible"]:
        if getattr(real, field) != getattr(ours, field):
            return Difference(field, getattr(real, field), getattr(ours, field))
    for plugin in SCORED_NODE_BY_NODE if sampled else sorted({*real.scores, *ours.scores}):
        scores = ours.scores.get(plugin)
        if sampled and scores:
            scores = {node: scores[node] for node in real.feasible}
        if real.scores.get(plugin) != scores:
            return Difference(plugin, real.scores.get(plugin), scores)
    if sampled:
        return None
    if real.totals != ours.totals:
        return Difference("totals", real.totals, ours.totals)
    if real.chosen and real.chosen not in ours.best:
        return Difference("best", real.chosen, ours.best)
    return None
