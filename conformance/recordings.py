"""Files of real answers, so that a changed model can be compared again without the control plane."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


def saving(recordings: Iterable[T], file: Path) -> Iterator[T]:
    """Appends each one as a line of JSON, and passes it on."""
    for recording in recordings:
        with file.open("ab") as lines:
            lines.write(msgspec.json.encode(recording) + b"\n")
        yield recording


def load(file: Path, kind: type[T]) -> Iterator[T]:
    with file.open("rb") as lines:
        for line in lines:
            # The last line may be one that is still being written.
            if line.endswith(b"\n"):
                yield msgspec.json.decode(line, type=kind)
