"""Random pods come out of podplan's admission as they come out of a real API server's."""

import random
import re

import msgspec

from conformance import builders
from conformance.plane.client import ApiError, collection_path, wait_for
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.objects.quantity import milli
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.decoding import decode
from podplan._sources.manifests.read import read_paths

PODS = 1500
RANGES = {
    "plain": [],
    "defaults": [{"type": "Container", "default": {"cpu": "500m"}, "defaultRequest": {"memory": "128Mi"}}],
    "bounds": [{"type": "Container", "min": {"cpu": "200m"}, "max": {"cpu": "1", "memory": "1Gi"}}],
    "whole-pod": [{"type": "Pod", "min": {"cpu": "200m"}, "max": {"memory": "2Gi"}}],
    "ratio": [{"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}}],
}
TOLERATIONS = [
    {"operator": "Exists"},
    {"operator": "Exists", "effect": "NoSchedule"},
    {"key": "node.kubernetes.io/not-ready", "value": "other"},
    {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5},
    {"key": "runtime", "operator": "Exists"},
    {"key": "runtime", "operator": "Equal", "value": "runsc", "effect": "NoSchedule"},
    {"key": "runtime", "value": "runsc", "effect": "NoSchedule"},
]


def policies():
    scheduling = {"nodeSelector": {"runtime": "runsc"}, "tolerations": TOLERATIONS[5:6]}
    runtime = {"handler": "runsc", "overhead": {"podFixed": {"cpu": "250m"}}, "scheduling": scheduling}
    return [
        builders.priority_class("usual", 10, globalDefault=True),
        builders.priority_class("polite", 1000, preemptionPolicy="Never"),
        builders.resource("node.k8s.io/v1", "RuntimeClass", "sandboxed", **runtime),
        builders.resource("node.k8s.io/v1", "RuntimeClass", "bare", handler="runc"),
        *(builders.resource("v1", "Namespace", name) for name in RANGES),
        *(builders.resource("v1", "LimitRange", "range", name, spec={"limits": RANGES[name]}) for name in RANGES),
    ]


def random_pod(dice):
    def sometimes(chance, **choices):
        return {key: dice.choice(values) for key, values in choices.items() if dice.random() < chance}

    def container(name):
        resources = {
            "requests": sometimes(0.5, cpu=["100m", 0.25, "600m"], memory=["64Mi", "512Mi"]),
            "limits": sometimes(0.5, cpu=["600m", 1, "2"], memory=["512Mi", "1536Mi"])
            | sometimes(0.1, **{"example.com/gpu": [1], "hugepages-2Mi": ["4Mi"]}),
        }
        return {
            "name": name,
            "image": "app",
            "resources": resources,
            "ports": [{"containerPort": dice.choice([80, 81, 82])}],
        }

    keys = [["rev"], ["rev", "absent"], ["rev"], ["app"]]
    term = {"topologyKey": "zone", "labelSelector": builders.selector("web")}
    term |= sometimes(0.4, matchLabelKeys=keys, mismatchLabelKeys=[["tenant"], ["app"]])
    whole = [{"limits": {"cpu": 4}}, {"requests": {"memory": "2Gi"}}, {"limits": {"cpu": 3, "memory": "2Gi"}}, {}]
    return builders.pod(
        "web",
        {"app": "web", "rev": dice.choice("12"), "tenant": "a"},
        namespace=dice.choice(list(RANGES)),
        containers=[container(f"main-{index}") for index in range(dice.choice([1, 1, 2]))],
        initContainers=[container("init") | sometimes(0.5, restartPolicy=["Always"])][: dice.randrange(2)],
        tolerations=dice.sample(TOLERATIONS, dice.randrange(3)),
        **sometimes(
            0.25,
            hostNetwork=[True],
            resources=whole,
            priorityClassName=["polite", "polite", "system-cluster-critical", "absent"],
            runtimeClassName=["sandboxed", "sandboxed", "sandboxed", "bare", "absent"],
            affinity=[
                {"podAffinity": {builders.REQUIRED: [term]}},
                {"podAntiAffinity": {builders.PREFERRED: [{"weight": 1, "podAffinityTerm": term}]}},
            ],
            topologySpreadConstraints=[[builders.spread("web", matchLabelKeys=dice.choice(keys))]],
        ),
        **sometimes(
            0.05,
            priority=[10, 1000],
            preemptionPolicy=["Never"],
            overhead=[{"cpu": 0.25}, {"cpu": 1}],
            nodeSelector=[{"runtime": "runc"}, {"disk": "ssd"}],
        ),
    )


def comparable(value, in_quantities=False):
    if isinstance(value, dict):
        return {key: comparable(item, in_quantities or key in ("resources", "overhead")) for key, item in value.items()}
    if isinstance(value, tuple):
        return [comparable(item) for item in value]
    return milli(value) if in_quantities and value is not None else value


def phrases(message):
    """The server lists several causes in no fixed order, and has more than one way to word an invalid field."""
    if " is invalid: " in message:
        return set(re.findall(r"(spec\.\S+): (?:Invalid|Required|Forbidden|Duplicate)", message))
    return set(re.split(r"[\[\]]|, ", message))


def differences(plane, count):
    version = KubeVersion.parse(plane.version())
    for policy in policies():
        plane.api.create(policy)
    admission = Admission(read_paths(policies()).objects, version, assume_missing=False)

    def theirs(pod):
        try:
            created = plane.api.request("POST", collection_path(pod) + "?dryRun=All", pod)
        except ApiError as error:
            return phrases(str(error))
        return comparable(msgspec.to_builtins(decode(created).spec))

    def ours(pod):
        try:
            return comparable(msgspec.to_builtins(admission.admit(decode(pod)).spec))
        except Refused as refused:
            return phrases(refused.message)

    # The server's plugins learn of each policy a moment after it is stored.
    for namespace in RANGES:
        probe = builders.pod("web", namespace=namespace, priorityClassName="polite", runtimeClassName="sandboxed")
        wait_for(lambda probe=probe: theirs(probe) == ours(probe), "admission to see the policies")
    dice = random.Random(0)
    answers = [(pod, ours(pod), theirs(pod)) for pod in (random_pod(dice) for _ in range(count))]
    admitted = sum(isinstance(answer, dict) for _, answer, _ in answers)
    assert count / 5 < admitted < count * 4 / 5
    return [answer for answer in answers if answer[1] != answer[2]]


def test_random_pods_are_changed_and_refused_alike(control_plane):
    assert differences(control_plane(scheduler=False, controllers=False, kubelets=False), PODS)[:3] == []
