"""Real answers: recorded side by side, and kept so that a changed model can be compared without the control plane."""

import json
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TypeVar

import msgspec

from conformance.plane.client import Json

T = TypeVar("T")
Question = TypeVar("Question")
Plane = TypeVar("Plane")


def side_by_side(
    start: Callable[[], AbstractContextManager[Plane]],
    ask: Callable[[Plane, Question], T],
    questions: Sequence[Question],
    jobs: int,
) -> Iterator[T]:
    """The answers in order, from up to `jobs` control planes."""
    idle: queue.SimpleQueue[Plane] = queue.SimpleQueue()

    def answer(question: Question) -> T:
        plane = idle.get()
        try:
            return ask(plane, question)
        finally:
            idle.put(plane)

    with ExitStack() as planes:
        for _ in range(min(jobs, len(questions))):
            idle.put(planes.enter_context(start()))
        with ThreadPoolExecutor(jobs) as pool:
            yield from pool.map(answer, questions)


def saving(recordings: Iterable[T], file: Path | None) -> Iterator[T]:
    """Appends each one to the file, if there is one, as a line of JSON, and passes it on."""
    for recording in recordings:
        if file:
            with file.open("ab") as lines:
                lines.write(msgspec.json.encode(recording) + b"\n")
        yield recording


def load(files: Iterable[Path], kind: type[T]) -> Iterator[T]:
    for file in files:
        with file.open("rb") as lines:
            # The last line may be one that is still being written.
            yield from (msgspec.json.decode(line, type=kind) for line in lines if line.endswith(b"\n"))


def write_objects(file: Path, objects: Iterable[Json]) -> Path:
    """A `List` with an object a line."""
    items = ",\n".join(map(json.dumps, objects))
    file.write_text(f'{{"apiVersion": "v1", "kind": "List", "items": [\n{items}\n]}}\n')
    return file
