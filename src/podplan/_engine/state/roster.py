"""A StatefulSet's pods by ordinal, kept up to date so that its controller need not go through them at each step."""

from typing import Generic, TypeVar

from podplan._kube.controllers.stateful_set import Member, Members

Holder = TypeVar("Holder")


class Roster(Generic[Holder]):
    """Where the input gives one ordinal to several pods, the controller sees the one that came last."""

    __slots__ = ("_holders", "members")

    def __init__(self) -> None:
        self.members = Members({})
        self._holders: dict[int, dict[Holder, Member]] = {}

    def copy(self) -> "Roster[Holder]":
        twin: Roster[Holder] = Roster()
        twin.members = self.members.copy()
        twin._holders = self._holders.copy()
        return twin

    def holder(self, ordinal: int) -> Holder:
        return next(reversed(self._holders[ordinal]))

    def add(self, ordinal: int, holder: Holder, member: Member) -> None:
        self._set(ordinal, {**self._holders.get(ordinal, {}), holder: member})

    def remove(self, ordinal: int, holder: Holder) -> None:
        self._set(ordinal, {other: member for other, member in self._holders[ordinal].items() if other != holder})

    def _set(self, ordinal: int, holders: dict[Holder, Member]) -> None:
        if self._holders.pop(ordinal, None):
            self.members.remove(ordinal)
        if holders:
            self._holders[ordinal] = holders
            self.members.add(ordinal, next(reversed(holders.values())))
