"""Writes down what happens during a run. A run that adds nothing to it has come to rest."""

import time

from conformance.plane.client import Json


def _pod_state(pod: Json) -> str:
    node, status = pod["spec"].get("nodeName"), pod["status"]
    if "deletionTimestamp" in pod["metadata"]:
        causes = [each["reason"] for each in status.get("conditions", ()) if each["type"] == "DisruptionTarget"]
        return " ".join([f"terminating on {node}", *causes])
    if node:
        return f"{'ready on' if status['phase'] == 'Running' else 'bound to'} {node}"
    if nominated := status.get("nominatedNodeName"):
        return f"nominated for {nominated}"
    return "unschedulable" if status.get("conditions") else "created"


def _state(obj: Json) -> str:
    match obj["kind"]:
        case "Pod":
            return _pod_state(obj)
        case "ReplicaSet":
            return f"wants {obj['spec']['replicas']}"
        case "PodDisruptionBudget":
            return f"allows {obj['status']['disruptionsAllowed']}"
        case "VolumeAttachment":
            return f"{obj['spec']['source']['persistentVolumeName']} on {obj['spec']['nodeName']}"
    return str(obj["status"]["phase"])


class Journal:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.changes = 0
        self._states: dict[str, str] = {}
        self._start = self._last_change = time.monotonic()

    def touch(self) -> None:
        self._last_change = time.monotonic()

    def note(self, text: str) -> None:
        self.touch()
        self.lines.append(f"{self._last_change - self._start:7.3f} {text}")

    def observe(self, event: str, obj: Json) -> None:
        state, meta = "gone" if event == "DELETED" else _state(obj), obj["metadata"]
        if self._states.get(meta["uid"]) != state:
            self._states[meta["uid"]] = state
            self.changes += 1
            self.note(f"{obj['kind']} {meta['name'][:30]} {state}")

    def quiet_seconds(self) -> float:
        return time.monotonic() - self._last_change
