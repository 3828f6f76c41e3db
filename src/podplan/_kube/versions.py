"""Kubernetes versions, and the one table of how they differ."""

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

OLDEST_MINOR = 29
DEFAULT_MINOR = 34
LATEST_PATCH = {29: 15, 30: 14, 31: 14, 32: 10, 33: 6, 34: 3, 35: 4, 36: 2, 37: 0}
NEWEST_MINOR = max(LATEST_PATCH)


class Behaviour(Enum):
    """Something that only some of the supported versions do."""

    # API server and controllers
    AFFINITY_MATCH_LABEL_KEYS = auto()
    SPREAD_KEYS_FOLDED_INTO_SELECTOR = auto()
    POD_LEVEL_RESOURCES = auto()
    STATEFUL_SET_MAX_UNAVAILABLE = auto()
    BROKEN_OLD_MEMBERS_REPLACED_AT_ONCE = auto()
    AUTOSCALER_SCALES_TO_ZERO = auto()
    PODS_GET_TOPOLOGY_LABELS = auto()
    NODE_AFFINITY_VALUES_VALIDATED = auto()
    CLAIM_TEMPLATES_VALIDATED = auto()
    CONTAINER_RESTART_POLICIES = auto()
    REPLICA_SET_NAME_SHORTENED = auto()
    APP_ARMOR_FIELDS = auto()
    # Filters
    SIDECAR_HOST_PORTS = auto()
    IN_PLACE_RESIZE = auto()
    POD_LEVEL_RESIZE = auto()
    DEVICE_CLASSES_SUPPLY_RESOURCES = auto()
    NODES_DECLARE_FEATURES = auto()
    MISSING_CSI_DRIVER_EXCLUDES = auto()
    OVERSIZED_REQUEST_UNRESOLVABLE = auto()
    LOCAL_VOLUME_NARROWS_NODES = auto()
    NAMESPACE_SELECTOR_ALSO_TRIED_ON_NO_LABELS = auto()
    # Scores
    NODE_AFFINITY_SCORE_SKIPPED = auto()
    VOLUME_BINDING_SCORE_SKIPPED = auto()
    INIT_CONTAINER_IMAGES_SCORED = auto()
    RUNNING_SIDECARS_ADD_TO_SCORED_LOAD = auto()
    BALANCE_SKIPS_BEST_EFFORT = auto()
    BALANCE_SCORES_THE_CHANGE = auto()
    IMAGE_VOLUMES_SCORED = auto()
    DYNAMIC_RESOURCES_SCORED = auto()
    TIES_GO_BY_NODE_ORDER = auto()
    # Preemption
    VICTIMS_SORTED_BEFORE_RANKING = auto()
    PREEMPTION_TRIES_NARROWED_NODES = auto()
    # Messages
    NARROWED_NODES_CALLED_FILTERED_OUT = auto()
    NARROWED_NODES_NAME_THE_PLUGIN = auto()
    MISSING_NAMED_NODE_IS_AN_ERROR = auto()
    VOLUME_AFFINITY_REWORDED = auto()
    READ_WRITE_ONCE_POD_REWORDED = auto()
    DYNAMIC_RESOURCES_IN_MESSAGE = auto()
    TAINT_NOT_NAMED = auto()


_Release = tuple[int, int]

# The (minor, patch) releases at which a behaviour is switched on, off, on again and so forth.
_SWITCHES: dict[Behaviour, tuple[_Release, ...]] = {
    Behaviour.AFFINITY_MATCH_LABEL_KEYS: ((31, 0),),
    Behaviour.SPREAD_KEYS_FOLDED_INTO_SELECTOR: ((34, 0),),
    Behaviour.POD_LEVEL_RESOURCES: ((34, 0),),
    Behaviour.STATEFUL_SET_MAX_UNAVAILABLE: ((35, 0), (35, 4), (37, 0)),
    Behaviour.BROKEN_OLD_MEMBERS_REPLACED_AT_ONCE: ((37, 0),),
    Behaviour.AUTOSCALER_SCALES_TO_ZERO: ((37, 0),),
    Behaviour.PODS_GET_TOPOLOGY_LABELS: ((35, 0),),
    Behaviour.NODE_AFFINITY_VALUES_VALIDATED: ((33, 0),),
    Behaviour.CLAIM_TEMPLATES_VALIDATED: ((34, 0),),
    Behaviour.CONTAINER_RESTART_POLICIES: ((35, 0),),
    Behaviour.REPLICA_SET_NAME_SHORTENED: ((34, 0),),
    Behaviour.APP_ARMOR_FIELDS: ((30, 0),),
    Behaviour.SIDECAR_HOST_PORTS: ((34, 0),),
    Behaviour.IN_PLACE_RESIZE: ((33, 0),),
    Behaviour.POD_LEVEL_RESIZE: ((36, 0),),
    Behaviour.DEVICE_CLASSES_SUPPLY_RESOURCES: ((36, 0),),
    Behaviour.NODES_DECLARE_FEATURES: ((36, 0),),
    Behaviour.MISSING_CSI_DRIVER_EXCLUDES: ((37, 0),),
    Behaviour.OVERSIZED_REQUEST_UNRESOLVABLE: ((34, 0),),
    Behaviour.LOCAL_VOLUME_NARROWS_NODES: ((29, 0), (29, 11), (30, 0), (30, 7), (31, 0), (31, 3)),
    Behaviour.NAMESPACE_SELECTOR_ALSO_TRIED_ON_NO_LABELS: ((34, 0),),
    Behaviour.NODE_AFFINITY_SCORE_SKIPPED: ((30, 0),),
    Behaviour.VOLUME_BINDING_SCORE_SKIPPED: ((30, 0),),
    Behaviour.INIT_CONTAINER_IMAGES_SCORED: ((30, 0),),
    Behaviour.RUNNING_SIDECARS_ADD_TO_SCORED_LOAD: ((32, 0),),
    Behaviour.BALANCE_SKIPS_BEST_EFFORT: ((33, 0),),
    Behaviour.BALANCE_SCORES_THE_CHANGE: ((36, 0),),
    Behaviour.IMAGE_VOLUMES_SCORED: ((36, 0),),
    Behaviour.DYNAMIC_RESOURCES_SCORED: ((35, 0),),
    Behaviour.TIES_GO_BY_NODE_ORDER: ((35, 0),),
    Behaviour.VICTIMS_SORTED_BEFORE_RANKING: ((29, 11), (30, 0), (30, 7), (31, 0), (31, 3)),
    Behaviour.PREEMPTION_TRIES_NARROWED_NODES: ((29, 0), (29, 5)),
    Behaviour.NARROWED_NODES_CALLED_FILTERED_OUT: ((29, 5), (29, 6), (30, 0), (30, 2)),
    Behaviour.NARROWED_NODES_NAME_THE_PLUGIN: ((32, 0),),
    Behaviour.MISSING_NAMED_NODE_IS_AN_ERROR: ((29, 0), (29, 5)),
    Behaviour.VOLUME_AFFINITY_REWORDED: ((33, 0),),
    Behaviour.READ_WRITE_ONCE_POD_REWORDED: ((34, 0),),
    Behaviour.DYNAMIC_RESOURCES_IN_MESSAGE: ((34, 0), (37, 0)),
    Behaviour.TAINT_NOT_NAMED: ((34, 2),),
}

_VERSION = re.compile(r"v?1\.([0-9]{1,3})(?:\.([0-9]{1,3}))?(?:[-+][0-9A-Za-z.+_-]*)?")


class KubeVersion(NamedTuple):
    """A release 1.`minor`.`patch`."""

    minor: int
    patch: int

    @classmethod
    def default(cls) -> "KubeVersion":
        return cls(DEFAULT_MINOR, LATEST_PATCH[DEFAULT_MINOR])

    @classmethod
    def parse(cls, text: str, *, nearest: bool = False) -> "KubeVersion":
        """Reads `1.34`, `1.34.3` or `v1.34.3-eks-1`, and raises ValueError with the cause otherwise.

        With `nearest`, a release outside the supported range gives the closest supported one.
        """
        match = _VERSION.fullmatch(text.strip())
        if not match:
            raise ValueError(f"{text!r} is not a Kubernetes version; write it like 1.34 or 1.34.3")
        minor = int(match[1])
        if minor in LATEST_PATCH:
            return cls(minor, int(match[2]) if match[2] else LATEST_PATCH[minor])
        if not nearest:
            raise ValueError(
                f"Kubernetes 1.{minor} is not supported; podplan knows 1.{OLDEST_MINOR} to 1.{NEWEST_MINOR}"
            )
        return cls(OLDEST_MINOR, 0) if minor < OLDEST_MINOR else cls(NEWEST_MINOR, LATEST_PATCH[NEWEST_MINOR])

    def has(self, behaviour: Behaviour) -> bool:
        return behaviour in _behaviours(self)

    def __str__(self) -> str:
        return f"1.{self.minor}.{self.patch}"


@cache
def _behaviours(version: KubeVersion) -> frozenset[Behaviour]:
    return frozenset(
        behaviour for behaviour, switches in _SWITCHES.items() if sum(release <= version for release in switches) % 2
    )
