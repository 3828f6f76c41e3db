"""Asks the user's git. No command here writes to the repository or reaches the network."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from podplan._errors import InputError
from podplan._sources.manifests.programs import has_failed

# A partial clone would otherwise fetch the objects that it lacks.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0"}
# Git sets these for a hook, and they would lead away from the folder that is asked about.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_MERGE_BASE = "..."
_WHOLE_HISTORY = "fetch-depth: 0 in GitHub's checkout, GIT_DEPTH: 0 in GitLab"


class GitError(InputError):
    """Git ran, and failed."""


def base_error(cause: str) -> InputError:
    return InputError.of(cause, file="--base")


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def holding(cls, folder: Path) -> "Repository":
        """Raises GitError if the folder is in no work tree."""
        return cls(Path(cls(folder).text("rev-parse", "--show-toplevel")).resolve())

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        environment = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK} | _OFFLINE
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        try:
            done = subprocess.run(command, cwd=self.root, env=environment, input=stdin, capture_output=True)
        except (OSError, ValueError) as error:
            raise GitError.of(f"git could not be run: {error}", file="--base") from None
        if has_failed(done):
            raise GitError.of(" ".join(done.stderr.decode(errors="replace").split()), file="--base")
        return done.stdout

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).removesuffix("\n")

    def entries(self, *arguments: str) -> list[str]:
        """What a command that was given `-z` lists."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    def find(self, revision: str) -> str | None:
        """The commit that the revision names, if this clone has it."""
        try:
            named = self.text("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
            return None if named.startswith("^") else self.text("rev-parse", "--verify", f"{named}^{{commit}}")
        except GitError:
            return None

    def commit(self, revision: str) -> str:
        """As in `git diff`, `A...` is the commit at which HEAD left A. Raises InputError, which says what to do."""
        first, is_merge_base, second = revision.partition(_MERGE_BASE)
        if not is_merge_base:
            return self._required(revision)
        ends = [self._required(name or "HEAD") for name in (first, second)]
        try:
            return self.text("merge-base", *ends)
        except GitError:
            cause = f"{first or 'HEAD'} and {second or 'HEAD'} have no commit in common"
            remedy = f" in this shallow clone; run `git fetch --unshallow`, or set {_WHOLE_HISTORY}"
            raise base_error(cause + remedy * self._is_shallow()) from None

    def has_moved_on(self, commit: str) -> bool:
        """Whether the commit is known to hold work that HEAD lacks."""
        try:
            return self.text("merge-base", commit, "HEAD") not in (commit, self.find("HEAD"))
        except GitError:
            return False

    def _required(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        cause = f"{revision!r} is neither a path nor a revision of this repository"
        if self.find(remote := f"origin/{revision}"):
            raise base_error(f"{cause}; did you mean {remote}?")
        if self._is_shallow():
            remedy = f"fetch it, as `git fetch --unshallow` does for this branch's history, or set {_WHOLE_HISTORY}"
            raise base_error(f"{cause}, which is a shallow clone; {remedy}")
        if not self.find("HEAD"):
            raise base_error(f"{cause}, which has no commit yet")
        raise base_error(f"{cause}; check its spelling, or `git fetch` it")

    def _is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"
