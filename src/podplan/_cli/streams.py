"""Standard output and error that write all that they are given, and keep nothing back for Python to flush at exit."""

import io
import os
import select
import sys
from typing import Any, TextIO


class OutputLost(Exception):
    """Standard output did not take a result. This is no OSError, since Click would turn some of those into status 1."""

    def __init__(self, error: OSError) -> None:
        super().__init__(f"<stdout>: cannot write: {error.strerror}")
        self.reader_left = isinstance(error, BrokenPipeError)


class _WholeWriter(io.RawIOBase):
    """Under PYTHONUNBUFFERED, Python's own stream silently drops what one system call leaves unwritten."""

    def __init__(self, raw: io.RawIOBase, *, is_essential: bool) -> None:
        self._raw, self._is_essential = raw, is_essential

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def isatty(self) -> bool:
        return self._raw.isatty()

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                if written := self._raw.write(rest):
                    rest = rest[written:]
                else:
                    # Some CI runners hand out a pipe that does not block.
                    select.select([], [self._raw], [])
        except OSError as error:
            if self._is_essential:
                raise OutputLost(error) from None
        return len(data)


def guard_streams() -> None:
    """From now on a fault of stdout raises OutputLost. One of stderr loses the message, and changes no result."""
    sys.stdout = _guarded(sys.stdout, is_essential=True)
    sys.stderr = _guarded(sys.stderr, is_essential=False)


def _guarded(stream: TextIO | None, *, is_essential: bool) -> TextIO:
    # A closed stream is None. Its stand-in is opened for reading, so that each write fails as it should.
    binary: Any = stream.buffer if stream else io.FileIO(os.open(os.devnull, os.O_RDONLY), "w")
    writer: Any = _WholeWriter(getattr(binary, "raw", binary), is_essential=is_essential)
    return io.TextIOWrapper(writer, stream.encoding if stream else "utf-8", "backslashreplace", write_through=True)
