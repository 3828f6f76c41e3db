"""The interface of an actor, and the effects by which proofs know it."""

from collections.abc import Collection, Hashable, Iterable
from enum import Flag, auto

from podplan._engine.state.pods import NOWHERE, Phase
from podplan._engine.state.state import State
from podplan._engine.state.step import Step
from podplan._engine.state.workload import PodVariant, Workload
from podplan._engine.state.world import World
from podplan._kube.objects.meta import FieldPath

Scope = Collection[Workload] | None
"""The workloads that a search runs. None stands for all of them."""
Victim = tuple[PodVariant, Phase, int, int]
"""Variant, phase, node and count."""


class Effect(Flag):
    """What an actor can do unasked, beyond what controllers, the scheduler and the kubelets do in every run."""

    NONE = 0
    EVICTS_BY_TAINT = auto()
    """Only the taint eviction controller has this effect, and proofs know just which pods it evicts."""
    ADDS_POOL_NODES = auto()
    """Only the node autoscaler has this effect, and proofs know just which nodes it can add."""
    BUYS_NODES = auto()
    """Only Karpenter has this effect, and proofs know just which nodes it can buy."""
    EVICTS = auto()
    RESCALES = auto()
    ADDS_NODES = auto()
    REMOVES_NODES = auto()
    CHANGES_NODES = auto()
    """It cordons, taints or relabels nodes."""
    OTHER = auto()


TAINTS_AND_NEW_NODES = Effect.EVICTS_BY_TAINT | Effect.ADDS_POOL_NODES
TAINTS_AND_AUTOSCALERS = TAINTS_AND_NEW_NODES | Effect.BUYS_NODES


class Actor:
    """An actor keeps nothing itself. What it must remember goes into `State.notes`, under its class."""

    loop = ""
    """The sentence for a run in which it evicts pods from `{node}` for ever."""
    loop_field: tuple[FieldPath, str] = ((), "")
    """The field of the pod's spec that is to blame for that, and a note on it."""

    def effects(self, world: World) -> Effect:
        """What it can do in this input. An actor that only carries out a person's step has no effects."""
        raise NotImplementedError

    def steps(self, state: State, workload: Workload) -> Iterable[Step]:
        """What it may do to the workload's pods at any moment."""
        return ()

    def steps_at_rest(self, state: State, scope: Scope) -> Iterable[Step]:
        """What it does only once nothing faster can move."""
        return ()

    def victims(self, state: State, scope: Scope) -> Iterable[Victim]:
        """The pods that it will evict unasked if they stay where they are."""
        return ()

    def marks(self, state: State) -> Iterable[tuple[int, Hashable]]:
        """Its part of the state's key: each fact, after the node that it is about, or NOWHERE."""
        note = state.notes.get(type(self))
        return () if note is None else [(NOWHERE, (self, note))]

    def assumptions(self, world: World) -> Iterable[str]:
        return ()
