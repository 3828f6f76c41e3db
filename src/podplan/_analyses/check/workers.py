"""Spreads batches of independent tasks over the cores."""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
Task = Callable[[Sequence[int]], Iterable[T]]
_MOST_WORKERS = 8
_DONE_FIRST = 8


def each_result(task: Task[T], numbers: Sequence[int], *, largest_batch: int, in_parallel: bool) -> Iterator[T]:
    """In any order. Workers are forked, so that they share the loaded input; where that is unsafe, none is used.

    Of many numbers, a few are done before forking, so that the workers also inherit what all batches need.
    """
    if in_parallel and len(numbers) >= _DONE_FIRST * _DONE_FIRST:
        stride = len(numbers) // _DONE_FIRST
        yield from task(numbers[::stride])
        numbers = [number for position, number in enumerate(numbers) if position % stride]
    workers = min(_cores_to_fork_on(), _MOST_WORKERS, len(numbers)) if in_parallel else 1
    count = workers * math.ceil(len(numbers) / (workers * largest_batch))
    batches = [numbers[first::count] for first in range(count)]
    if sys.platform == "linux" and workers > 1:
        from podplan._analyses.check.forking import forked_results

        yield from forked_results(task, batches, workers)
    else:
        yield from (result for batch in batches for result in task(batch))


def _cores_to_fork_on() -> int:
    from multiprocessing import current_process

    # A daemon, such as a worker of the caller's own pool, may have no children.
    if sys.platform == "linux" and threading.active_count() == 1 and not current_process().daemon:
        return len(os.sched_getaffinity(0))
    return 1
