"""Random pods meet each Pod Security standard, or violate it in the same words, as on a real API server."""

import random

from conformance import builders
from conformance.plane.client import ApiError, collection_path
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.objects.pod_details import read_details
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.decoding import decode

PODS = 1500
VERSIONS = ("latest", "v1.0", "v1.8", "v1.19", "v1.22", "v1.23", "v1.25", "v1.27", "v1.30", "v1.31", "v1.33", "v1.99")
SECCOMP = [{"type": "Unconfined"}, {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "own"}]
SE_LINUX = [{"type": "spc_t"}, {"type": "container_engine_t"}, {"user": "u", "role": "r"}, {"level": "s0"}]
SYSCTLS = ["kernel.msgmax", "net.ipv4.tcp_rmem", "net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_syncookies"]
VOLUMES = [{"hostPath": {"path": "/"}}, {"nfs": {"server": "nfs", "path": "/"}}, {"secret": {"secretName": "s"}}, {}]
SHARED = {"runAsNonRoot": [True, False], "runAsUser": [0, 1], "seccompProfile": SECCOMP, "seLinuxOptions": SE_LINUX}
SAFE = {"runAsNonRoot": True, "seccompProfile": SECCOMP[1]}


def random_pod(dice, namespace):
    chance = dice.choice([0.01, 0.05, 0.2])

    def sometimes(**choices):
        return {key: dice.choice(values) for key, values in choices.items() if dice.random() < chance}

    def container(name, port):
        capabilities = [{"add": ["NET_ADMIN", "CHOWN"]}, {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}, None]
        context = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        context |= sometimes(**SHARED, capabilities=capabilities, procMount=["Unmasked"], appArmorProfile=SECCOMP)
        context |= sometimes(allowPrivilegeEscalation=[None])
        if dice.random() < chance:
            context |= {"privileged": True, "allowPrivilegeEscalation": True}
        probes = sometimes(
            livenessProbe=[{"tcpSocket": {"port": 1, "host": "b.example"}}, {"httpGet": {"port": 1}}],
            lifecycle=[{"preStop": {"httpGet": {"port": 1, "host": "a.example"}}}],
        )
        ports = [{"containerPort": port} | sometimes(hostPort=[port])]
        return {"name": name, "image": "app", "securityContext": context, "ports": ports} | probes

    sysctls = [[{"name": name, "value": "1"} for name in dice.sample(SYSCTLS, 2)]]
    pod = builders.pod(
        "web",
        namespace=namespace,
        containers=[container("web", 80), container("agent", 1000)][: dice.choice([1, 2])],
        initContainers=[container("side", 9) | {"restartPolicy": "Always"}][: dice.randrange(2)],
        securityContext=dice.choice([SAFE, SAFE, SAFE, {}]) | sometimes(**SHARED, sysctls=sysctls),
        volumes=[{"name": name} | dice.choice(VOLUMES) for name in ("two", "one") if dice.random() < chance * 2],
        **sometimes(hostNetwork=[True], hostPID=[True], hostIPC=[True], hostUsers=[False, False, True]),
    )
    if dice.random() < 0.05:
        options = {"windowsOptions": {"hostProcess": dice.random() < 0.5}}
        pod["spec"] = builders.pod_spec(os={"name": "windows"}, hostNetwork=True, securityContext=options)
    pod["metadata"]["annotations"] = sometimes(
        **{
            "container.apparmor.security.beta.kubernetes.io/web": ["unconfined", "runtime/default"],
            "seccomp.security.alpha.kubernetes.io/pod": ["unconfined", "runtime/default"],
        }
    )
    return pod


def test_random_pods_violate_the_standards_alike(control_plane):
    plane = control_plane(scheduler=False, controllers=False, kubelets=False, api_server_flags=["--allow-privileged"])
    namespaces = []
    for level, version in ((level, version) for level in ("baseline", "restricted") for version in VERSIONS):
        namespaces.append(builders.resource("v1", "Namespace", f"{level}-{version}".replace(".", "-")))
        prefix = "pod-security.kubernetes.io/enforce"
        namespaces[-1]["metadata"]["labels"] = {prefix: level, f"{prefix}-version": version}
        plane.api.create(namespaces[-1])
    admission = Admission(map(decode, namespaces), KubeVersion.parse(plane.version()), assume_missing=False)

    def theirs(pod):
        try:
            plane.api.request("POST", collection_path(pod) + "?dryRun=All", pod)
        except ApiError as error:
            return "invalid" if error.code == 422 else str(error)

    def ours(pod):
        try:
            admission.admit_details(decode(pod), read_details(pod))
        except Refused as refused:
            return refused.message

    dice = random.Random(0)
    pods = [random_pod(dice, dice.choice(namespaces)["metadata"]["name"]) for _ in range(PODS)]
    answers = [(ours(pod), said) for pod in pods if (said := theirs(pod)) != "invalid"]
    assert [pair for pair in answers if pair[0] != pair[1]][:3] == []
    assert PODS / 5 < sum(said is None for _, said in answers) < len(answers) - PODS / 5
