"""A scheduler profile can leave out a filter, and then a proof must not count on the rule that it enforces."""

from podplan._engine.state.world import World
from podplan._kube.cluster.pod_class import PodClass
from podplan._kube.scheduling.config import FILTERS

_COUNTED_ON = {*FILTERS} - {"NodeDeclaredFeatures"}
"""No proof relies on that one, and a profile for an older version cannot name it."""


def enforces(world: World, cls: PodClass, plugin: str) -> bool:
    profile = world.scheduler.config.profiles.get(cls.spec.scheduler_name)
    return profile is None or plugin in profile.filters


def has_usual_filters(world: World) -> bool:
    """Whether every profile has every filter, and minds every resource."""
    return all(
        {*profile.filters} & {*profile.pre_filters} >= _COUNTED_ON
        and not (profile.ignored_resources or profile.ignored_resource_groups)
        for profile in world.scheduler.config.profiles.values()
    )
