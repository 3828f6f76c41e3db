"""Reduces a mismatch to the objects and fields that it needs."""

import copy
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from conformance.decisions.case import Recording
from conformance.decisions.compare import Mismatch, mismatches
from conformance.decisions.recorder import Recorder
from conformance.plane.client import ApiError
from conformance.shrinking import drop_fields, drop_items, shrink

UNTOUCHED = (
    # Without start times, preemption would break ties by chance.
    "status",
    "schedulerName",
    "image",
)


def shrunk(
    recorder: Recorder,
    recording: Recording,
    mismatch: Mismatch,
    compare: Callable[[Recording], Iterable[Mismatch]] = mismatches,
) -> tuple[Recording, Mismatch]:
    """The smallest case found that still differs in the same field."""
    case = copy.deepcopy(replace(recording.case, probes=[recording.case.probes[mismatch.probe]]))
    namespaces = [obj for obj in case.objects if obj["kind"] == "Namespace"]
    others = [obj for obj in case.objects if obj["kind"] != "Namespace"]
    smallest = recording, mismatch

    def still_differs() -> bool:
        nonlocal smallest
        try:
            again = recorder.record(copy.deepcopy(replace(case, objects=namespaces + others)))
        except ApiError:
            return False
        for found in compare(again):
            if (found.form, found.difference.field) == (mismatch.form, mismatch.difference.field):
                smallest = again, found
                return True
        return False

    if still_differs():
        drop_items(others, still_differs)
        for profile in case.config["profiles"] if case.config else ():
            drop_items(profile["pluginConfig"], still_differs)
            drop_fields(profile["plugins"], still_differs)
        specs = [obj["spec"] for obj in [*case.probes, *others] if "spec" in obj]
        labels = [obj["metadata"]["labels"] for obj in [*case.probes, *others] if "labels" in obj["metadata"]]
        for part in (*specs, *labels):
            shrink(part, still_differs, untouched=UNTOUCHED)
        drop_items(others, still_differs)
    return smallest
