"""Loading a command's input, with progress and warnings on stderr."""

from typing import TYPE_CHECKING

from podplan._cli.output import print_warnings
from podplan._cli.progress import progress_line
from podplan._inputs.options import InputOptions

if TYPE_CHECKING:
    from podplan._inputs.loaded import Loaded


def load_input(inputs: InputOptions) -> "Loaded":
    from podplan._inputs.load import load

    with progress_line() as progress:
        loaded = load(inputs, progress)
    print_warnings(loaded.warnings)
    return loaded
