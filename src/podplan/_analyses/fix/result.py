"""What `fix` answers. Encoded as they stand, these types are its JSON output."""

from typing import Any

from podplan._results import Fix, Level, NotChecked, Record, Verdict


class Addressed(Record, frozen=True, kw_only=True):
    """A finding, and what can be done about it."""

    workload: str
    rule: str
    level: Level
    verdict: Verdict
    message: str
    fixes: tuple[Fix, ...] = ()
    """Best first."""
    advice: str | None = None
    """Why the diff does not fix the finding."""
    environment: str | None = None


class ForeignEdit(Record, frozen=True, kw_only=True):
    """An edit to an object that is not in a file which podplan can change."""

    object: str
    edit_in: str
    patch: str
    diff: str
    values: dict[str, Any] | None = None
    """The values to give the object's release, if they make the edit."""
    helm_flags: str | None = None
    environment: str | None = None


class FixPlan(Record, frozen=True, kw_only=True):
    schema_version: int = 1
    fixed: tuple[Addressed, ...] = ()
    """The findings that were fixed, each with its fix, in the order in which the fixes build on each other."""
    remaining: tuple[Addressed, ...] = ()
    """What `check` still finds after the fixes, or leaves undecided."""
    diff: str = ""
    """The diff of all the fixes that were taken, for the files that podplan can change."""
    patches: tuple[ForeignEdit, ...] = ()
    written: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()
