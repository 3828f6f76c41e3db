"""The two usual timings of the descheduler's evictions. A search of either is far smaller than one of all timings."""

from podplan._engine.actors.kubelet import Gone
from podplan._engine.state.state import State
from podplan._engine.state.step import Choices


def _slow_to_stop(state: State, choices: Choices) -> Choices:
    return [one for one in choices if not isinstance(one[0], Gone)] or _gone_at_once(state, choices)


def _gone_at_once(state: State, choices: Choices) -> Choices:
    return next(([(step, options[:1])] for step, options in choices if isinstance(step, Gone)), choices)


USUAL_TIMINGS = (_slow_to_stop, _gone_at_once)
