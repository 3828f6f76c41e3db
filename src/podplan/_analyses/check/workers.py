"""Spreads independent tasks over the cores."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_MOST_WORKERS = 8
_inherited: list[Callable[[int], Any]] = []


def each_result(task: Callable[[int], T], numbers: Sequence[int], *, in_parallel: bool) -> Iterator[tuple[int, T]]:
    """In any order. Workers are forked, so that they share the loaded input; where that is unsafe, none is used."""
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    workers = min(len(os.sched_getaffinity(0)), _MOST_WORKERS, len(numbers)) if can_fork and in_parallel else 1
    if workers < 2:
        yield from ((number, task(number)) for number in numbers)
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor, as_completed

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (task,))
    try:
        futures = {pool.submit(_run, number): number for number in numbers}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _start_worker(task: Callable[[int], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _inherited.append(task)


def _run(number: int) -> Any:
    return _inherited[0](number)
