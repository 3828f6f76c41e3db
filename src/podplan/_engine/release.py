"""In what order manifests are deployed: one by one as they are written, or as `kubectl apply` and Helm do it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress, dropwhile, groupby, pairwise

from podplan._engine.actors.user import Action, Apply, Request
from podplan._engine.hook_needs import held_back_by
from podplan._engine.state.workload import Workload
from podplan._kube.hooks import hook_of
from podplan._sources.manifests.inventory import Inventory


class Release:
    def __init__(self, requests: Sequence[Request], *, is_upgrade: bool) -> None:
        """With `is_upgrade`, the release runs already, so Helm runs the hooks of an upgrade and not of an install."""
        hooks = {one: hook for one in requests if one.workload.kind.finishes and (hook := hook_of(one.owner))}
        in_turn = sorted(hooks, key=lambda one: (hooks[one].weight, one.owner.name))
        event = "upgrade" if is_upgrade else "install"
        self.first_event = f"pre-{event}"
        self._before = [one for one in in_turn if self.first_event in hooks[one].events]
        self.first_hooks = tuple(one.workload for one in self._before)
        """The other workloads of their own releases wait for these."""
        self._main = [one for one in requests if one not in hooks]
        self._after = [one for one in in_turn if f"post-{event}" in hooks[one].events]
        self.requests = [*self._before, *self._main, *self._after]
        self.upgrade_hooks = [one for one in in_turn if hooks[one].events & {"pre-upgrade", "post-upgrade"}]
        """They run again with every later upgrade."""
        for earlier, later in pairwise(dict.fromkeys(one.workload for one in self._after)):
            later.previous_hook = earlier

    def put_daemons_first(self, added: Collection[str]) -> list[Workload]:
        """Moves each DaemonSet to the front of its apply, and gives those that pass another workload.

        A workload's second version starts a new apply, and so do the `added` workloads of a plan.
        """
        ordered: list[Request] = []
        moved: list[Workload] = []
        for wave in self._waves():
            for _, group in groupby(wave, key=lambda one: one.workload.id in added):
                batch = list(group)
                ordered += sorted(batch, key=lambda one: not one.workload.kind.per_node)
                rest = dropwhile(lambda one: one.kind.per_node, (one.workload for one in batch))
                moved += (one for one in rest if one.kind.per_node)
        self._main, self.requests = ordered, [*self._before, *ordered, *self._after]
        return moved

    def waiting(self, actions: Sequence[Action], inventory: Inventory) -> list[Action]:
        """The actions, in which a release now stops at one of the `first_hooks` that does not finish."""
        owners, workloads = [one.owner for one in self.requests], [one.workload for one in self.requests]
        held = [
            (hook.workload, frozenset(compress(workloads, held_back_by(inventory, hook.owner, owners))))
            for hook in self._before
        ]
        return [
            replace(one, awaited=tuple(held[:done])) if isinstance(one, Apply) else one
            for done, one in enumerate(actions)
        ]

    def in_order(self, stage: str) -> list[Action]:
        """Each workload settles before the next is applied."""
        return [Apply(stage, (one,)) for one in self.requests]

    def together(self, stage: str) -> list[Action]:
        """Only hooks are waited for. A workload's second version starts a new apply, which keeps input order open."""
        batches = self._waves()
        batches[-1] += tuple(self._after)
        batches[:0] = [(one,) for one in self._before]
        return [Apply(stage, batch, rolls_for_sure=False) for batch in batches if batch]

    def _waves(self) -> list[tuple[Request, ...]]:
        waves: list[dict[Workload, Request]] = [{}]
        for request in self._main:
            if request.workload in waves[-1]:
                waves.append({})
            waves[-1][request.workload] = request
        return [tuple(wave.values()) for wave in waves]
