"""Gets the text of units."""

from collections.abc import Iterator, Sequence

from podplan._errors import InputError
from podplan._sources.manifests.files import read_file
from podplan._sources.manifests.units import File, Unit


class Renderer:
    def outputs(self, units: Sequence[Unit]) -> Iterator[bytes | InputError | None]:
        """For each unit in turn: its text, why it has none, or None if this command has no need of it."""
        for unit in units:
            try:
                yield self._output(unit)
            except InputError as error:
                yield error

    def _output(self, unit: Unit) -> bytes:
        if isinstance(unit, File):
            return read_file(unit.path)
        from podplan._sources.manifests.rendering import render

        return render(unit)
