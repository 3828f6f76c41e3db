"""Gets the text of units: in parallel, and only once for units that have the same fingerprint."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from podplan._errors import InputError
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.units import File, Overlay, Release, Unit

if TYPE_CHECKING:
    from podplan._sources.manifests.fingerprints import Fingerprints

_MOST_AT_ONCE = 8


class Renderer:
    """It remembers files' contents, so use a new one after a file has changed."""

    def __init__(self) -> None:
        self._rendered: dict[str, bytes] = {}
        self._failed: dict[tuple[str, str], InputError] = {}

    @cached_property
    def fingerprints(self) -> "Fingerprints":
        from podplan._sources.manifests.fingerprints import Fingerprints

        return Fingerprints()

    def outputs(self, units: Sequence[Unit]) -> Iterator[bytes | InputError | None]:
        """For each unit in turn: its text, why it has none, or None if this command has no need of it."""
        keys = {unit: self.fingerprints.of(unit) for unit in units if not isinstance(unit, File)}
        self._render({key: unit for unit, key in keys.items() if self._known(unit, key) is None})
        # An error names its unit, so a unit whose twin failed is rendered too.
        for unit in units:
            if not isinstance(unit, File) and self._known(unit, keys[unit]) is None:
                self._render({keys[unit]: unit})
        return (_output(unit) if isinstance(unit, File) else self._known(unit, keys[unit]) for unit in units)

    def _known(self, unit: Unit, key: str) -> bytes | InputError | None:
        return self._rendered.get(key, self._failed.get((key, str(unit.path.absolute()))))

    def _render(self, units: dict[str, Release | Overlay]) -> None:
        if not units:
            return
        from concurrent.futures import ThreadPoolExecutor

        from podplan._sources.manifests.programs import stop_programs_on

        stop = threading.Event()
        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE), "", stop_programs_on, (stop,))
        try:
            for (key, unit), output in zip(units.items(), pool.map(_output, units.values()), strict=True):
                if isinstance(output, InputError):
                    self._failed[key, str(unit.path.absolute())] = output
                else:
                    self._rendered[key] = output
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _output(unit: Unit) -> bytes | InputError:
    try:
        if isinstance(unit, File):
            return read_file(unit.path)
        from podplan._sources.manifests.rendering import render

        return render(unit)
    except InputError as error:
        return error
