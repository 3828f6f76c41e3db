"""Hands out IP addresses, and takes them back when their holders go."""

from collections import deque
from ipaddress import IPv4Address


class AddressPool:
    def __init__(self, first: str) -> None:
        self._next = IPv4Address(first)
        self._returned: deque[str] = deque()
        self._held: dict[str, str] = {}

    def address_for(self, uid: str) -> str:
        if uid not in self._held:
            self._held[uid] = self._returned.popleft() if self._returned else self._fresh()
        return self._held[uid]

    def release(self, uid: str) -> None:
        if address := self._held.pop(uid, None):
            self._returned.append(address)

    def _fresh(self) -> str:
        while self._next.packed[-1] in (0, 1, 255):
            self._next += 1
        self._next += 1
        return str(self._next - 1)
