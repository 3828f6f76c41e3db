"""What the `decisions` and `scenarios` commands have in common."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from conformance.dice import seed_name

T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])

programs_option = click.option(
    "--programs",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder with etcd and the Kubernetes servers. Default: the pinned ones, in .tools/.",
)


@dataclass(frozen=True)
class Options:
    seeds: list[int] | None
    programs: Path | None
    jobs: int
    save: Path | None
    replay: tuple[Path, ...]
    shrink: bool
    out: Path

    def selects(self, name: str) -> bool:
        return self.seeds is None or name in map(seed_name, self.seeds)

    def folder_for(self, *names: str) -> Path:
        folder = self.out / "-".join(names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def counted(cases: Iterable[T]) -> Iterator[T]:
    """Tells on standard error how far a long run has got."""
    for done, case in enumerate(cases, 1):
        yield case
        if done % 50 == 0:
            click.echo(f"{done} cases compared", err=True)


def _parse_seeds(_context: click.Context, _option: click.Parameter, text: str | None) -> list[int] | None:
    if text is None:
        return None
    seeds: list[int] = []
    for part in text.split(","):
        first, _, last = part.partition("-")
        if not (first.isdecimal() and (last or first).isdecimal() and int(first) <= int(last or first)):
            raise click.BadParameter(f"{part!r} is neither a seed, like 7, nor a range, like 0-99")
        seeds += range(int(first), int(last or first) + 1)
    return seeds


def common_options(command: Command) -> Command:
    """The command receives the fields of `Options` as keywords."""
    options = (
        click.option("--seeds", callback=_parse_seeds, help="Such as 0-99 or 3,17. With --replay, only these."),
        programs_option,
        click.option("--jobs", type=click.IntRange(min=1), default=1, help="Control planes to run side by side."),
        click.option("--save", type=click.Path(dir_okay=False, path_type=Path), help="Append the real answers here."),
        click.option(
            "--replay",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            multiple=True,
            help="Compare with saved answers, and start no control plane.",
        ),
        click.option("--shrink", is_flag=True, help="Reduce each mismatch, asking the real control plane again."),
        click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            default=Path(tempfile.gettempdir()) / "podplan-conformance",
            help="Where the files that reproduce a mismatch go.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command
