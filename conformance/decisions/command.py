"""`python -m conformance decisions`"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from conformance import recordings
from conformance.decisions.case import Recording, pod_id
from conformance.decisions.compare import Mismatch, case_in, mismatches
from conformance.decisions.random_case import random_case
from conformance.decisions.recorder import Recorder, real_scheduler
from conformance.decisions.shrink import shrunk
from conformance.options import Options, common_options, counted

DEFAULT_SEEDS = range(420)


@click.command()
@common_options
def decisions(**given: Any) -> None:
    """Put random clusters and pods to kube-scheduler and to `podplan explain`. A seed makes 12 decisions."""
    options = Options(**given)
    kinds: Counter[str] = Counter()
    fields: Counter[str] = Counter()
    for recording in counted(_recordings(options)):
        kinds.update(answer.kind for answer in recording.answers)
        found = list(mismatches(recording))
        fields.update(f"{each.difference.field} ({each.form})" for each in found)
        # The probes of one case mostly differ for the same reason.
        for mismatch in {each.difference.field: each for each in reversed(found)}.values():
            if options.shrink:
                with real_scheduler(options.programs) as recorder:
                    _require_version(recorder, recording)
                    _report(*shrunk(recorder, recording, mismatch), options)
            else:
                _report(recording, mismatch, options)
    click.echo(f"{kinds.total()} decisions: {_listed(kinds)}\n{fields.total()} mismatches: {_listed(fields)}")
    sys.exit(1 if fields or not kinds else 0)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"


def _recordings(options: Options) -> Iterator[Recording]:
    if options.replay:
        return (each for each in recordings.load(options.replay, Recording) if options.selects(each.case.name))
    cases = [random_case(seed) for seed in options.seeds or DEFAULT_SEEDS]
    start = partial(real_scheduler, options.programs)
    return recordings.saving(recordings.side_by_side(start, Recorder.record, cases, options.jobs), options.save)


def _require_version(recorder: Recorder, recording: Recording) -> None:
    if recorder.version != recording.kube_version:
        raise click.UsageError(f"to shrink this case, give --programs of Kubernetes {recording.kube_version}")


def _report(recording: Recording, mismatch: Mismatch, options: Options) -> None:
    case, (field, real, ours) = case_in(mismatch.form, recording), mismatch.difference
    probe = case.probes[mismatch.probe]
    names = recording.kube_version, case.name, probe["metadata"]["name"]
    folder = options.folder_for(*names)
    manifests = recordings.write_objects(folder / "manifests.json", [*case.objects, probe])
    command = f"podplan explain {manifests} --pod {pod_id(probe)} --kube-version {recording.kube_version}"
    if case.config:
        (folder / "scheduler.json").write_text(json.dumps(case.config))
        command += f" --scheduler-config {folder / 'scheduler.json'}"
    real, ours = (json.dumps(each, sort_keys=True) for each in (real, ours))
    click.echo(f"{' '.join(names)}: {field} differs, on the objects as {mismatch.form}")
    click.echo(f"  real:    {real}\n  podplan: {ours}\n  {command}")
