"""Spreads batches of independent tasks over the cores."""

import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from podplan._errors import ProcessKilled

T = TypeVar("T")
Task = Callable[[Sequence[int]], Iterable[T]]
_MOST_WORKERS = 8
_DONE_FIRST = 8
_inherited: list[Task[Any]] = []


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
    if workers < 2:
        yield from (result for batch in batches for result in task(batch))
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (task,))
    try:
        with _signals_held():
            futures = [pool.submit(_run, batch) for batch in batches]
        for future in as_completed(futures):
            yield from future.result()
    except BrokenExecutor as error:
        raise ProcessKilled("a worker process") from error
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _cores_to_fork_on() -> int:
    if sys.platform == "linux" and threading.active_count() == 1:
        return len(os.sched_getaffinity(0))
    return 1


@contextmanager
def _signals_held() -> Iterator[None]:
    """Python drops what a signal's handler raises during a fork, and the command would carry on."""
    assert sys.platform == "linux"
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(task: Task[Any]) -> None:
    assert sys.platform == "linux"
    # The parent's handlers would pass a signal to this worker off as one to the whole command.
    for number in signal.Signals:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    _inherited.append(task)


def _end_with_the_parent() -> None:
    """A parent that is killed cannot stop its workers, and they would hold its stdout open for ever."""
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _run(batch: Sequence[int]) -> list[Any]:
    return list(_inherited[0](batch))
