"""Runs batches in forked workers, none of which outlives the command. Import it only on Linux.

Each worker has a pipe of its own. ProcessPoolExecutor waits for ever if a worker is killed while it sends a result, or
if one of the pool's threads cannot start.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, cast

from podplan._errors import ProcessKilled

assert sys.platform == "linux"

_Task = Callable[[Sequence[int]], Iterable[Any]]


def forked_results(task: _Task, batches: Sequence[Sequence[int]], workers: int) -> Iterator[Any]:
    """In any order. There are no fewer batches than workers. Raises ProcessKilled."""
    waiting = iter(batches)
    with ExitStack() as stack:
        with _signals_held():
            busy = [stack.enter_context(_worker(task, next(waiting))) for _ in range(workers)]
        while busy:
            pipe = cast(Connection, wait(busy)[0])
            try:
                answer = pipe.recv()
                if batch := next(waiting, None):
                    pipe.send(batch)
                else:
                    busy.remove(pipe)
            except (EOFError, OSError) as error:
                raise ProcessKilled("a worker process") from error
            if isinstance(answer, Exception):
                raise answer
            yield from answer


@contextmanager
def _signals_held() -> Iterator[None]:
    """Python drops what a signal's handler raises during a fork, and the command would carry on."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _worker(task: _Task, first: Sequence[int]) -> Iterator[Connection]:
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=_serve, args=(task, first, theirs), daemon=True)
    with ours:
        with theirs:
            process.start()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def _serve(task: _Task, batch: Sequence[int], pipe: Connection) -> None:
    # The parent's handlers would pass a signal to this worker off as one to the whole command.
    for number in signal.Signals:
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    try:
        threading.Thread(target=_end_with_the_parent, daemon=True).start()
        while True:
            pipe.send(list(task(batch)))
            batch = pipe.recv()
    except Exception as error:
        # If even this fails, the parent sees the pipe end.
        with suppress(Exception):
            traceback.clear_frames(error.__traceback__)
            error.add_note(traceback.format_exc())
            pipe.send(error)
            pipe.recv()


def _end_with_the_parent() -> None:
    """A parent that is killed cannot stop its workers, and they would hold its stdout open for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
