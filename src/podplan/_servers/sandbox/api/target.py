"""What a request's path names: a collection, an object, or a subresource of one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from podplan._servers.sandbox.api import errors
from podplan._servers.sandbox.api.resources import NAMESPACES, Resource
from podplan._servers.sandbox.api.views import ObjectView, view_of


@dataclass(frozen=True)
class Target:
    resource: Resource
    namespace: str = ""
    name: str = ""
    subresource: str = ""

    @cached_property
    def view(self) -> ObjectView:
        return view_of(self.resource, self.subresource)

    @property
    def stored(self) -> Resource:
        return self.view.stored


def target_of(served: Iterable[Resource], steps: Sequence[str]) -> Target:
    """`steps` are the parts of the path after the version of the group that has the `served` resources."""
    namespace = ""
    if steps[0] == NAMESPACES.plural and len(steps) > 2 and steps[2] not in NAMESPACES.subresources:
        namespace, steps = steps[1], steps[2:]
    plural, name, subresource, *rest = (*steps, "", "")
    resource = next((one for one in served if one.plural == plural), None)
    if resource is None or any(rest) or (subresource and subresource not in resource.subresources):
        raise errors.no_such_path()
    if (namespace and not resource.namespaced) or (name and resource.namespaced and not namespace):
        raise errors.no_such_path()
    return Target(resource, namespace, name, subresource)
