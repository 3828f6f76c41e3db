"""Runs batches in forked workers, none of which outlives the command. Import it only on Linux."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

from podplan._errors import ProcessKilled

assert sys.platform == "linux"

_Task = Callable[[Sequence[int]], Iterable[Any]]
_inherited: list[_Task] = []


def forked_results(task: _Task, batches: Sequence[Sequence[int]], workers: int) -> Iterator[Any]:
    """In any order. Raises ProcessKilled."""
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


@contextmanager
def _signals_held() -> Iterator[None]:
    """Python drops what a signal's handler raises during a fork, and the command would carry on."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(task: _Task) -> None:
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
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(batch: Sequence[int]) -> list[Any]:
    return list(_inherited[0](batch))
