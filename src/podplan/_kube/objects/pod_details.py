"""The fields of a pod that admission and the kubelet read, and the scheduler does not.

They are kept apart from `PodSpec`, which is decoded for every pod of a cluster and is the key of a pod class.
"""

from typing import Any

import msgspec
from msgspec import field
from msgspec.structs import replace

from podplan._kube.objects.meta import Part
from podplan._kube.objects.raw import value_at, without_nulls

APP_ARMOR_ANNOTATION = "container.apparmor.security.beta.kubernetes.io/"
POD_SECCOMP_ANNOTATION = "seccomp.security.alpha.kubernetes.io/pod"
CONTAINER_SECCOMP_ANNOTATION = "container.seccomp.security.alpha.kubernetes.io/"


class _Sparse(Part, frozen=True, kw_only=True, omit_defaults=True):
    """A snapshot leaves out the fields that have their default."""


class Name(_Sparse, frozen=True, kw_only=True):
    name: str = ""


class Profile(_Sparse, frozen=True, kw_only=True):
    type: str = ""


class SeLinuxOptions(Profile, frozen=True, kw_only=True):
    user: str = ""
    role: str = ""


class WindowsOptions(_Sparse, frozen=True, kw_only=True):
    host_process: bool = False


class Capabilities(_Sparse, frozen=True, kw_only=True):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SecurityContext(_Sparse, frozen=True, kw_only=True):
    """That of a pod or of a container."""

    allow_privilege_escalation: bool = True
    app_armor_profile: Profile | None = None
    capabilities: Capabilities = Capabilities()
    privileged: bool = False
    proc_mount: str = "Default"
    run_as_non_root: bool | None = None
    run_as_user: int | None = None
    se_linux_options: SeLinuxOptions = SeLinuxOptions()
    seccomp_profile: Profile | None = None
    sysctls: tuple[Name, ...] = ()
    windows_options: WindowsOptions = WindowsOptions()


class ProbeTarget(_Sparse, frozen=True, kw_only=True):
    host: str = ""


class Handler(_Sparse, frozen=True, kw_only=True):
    http_get: ProbeTarget = ProbeTarget()
    tcp_socket: ProbeTarget = ProbeTarget()


class Lifecycle(_Sparse, frozen=True, kw_only=True):
    post_start: Handler = Handler()
    pre_stop: Handler = Handler()


class Port(_Sparse, frozen=True, kw_only=True):
    container_port: int = 0
    host_port: int = 0


class ContainerDetails(Name, frozen=True, kw_only=True):
    security_context: SecurityContext = SecurityContext()
    ports: tuple[Port, ...] = ()
    volume_mounts: tuple[Name, ...] = ()
    volume_devices: tuple[Name, ...] = ()
    liveness_probe: Handler = Handler()
    readiness_probe: Handler = Handler()
    startup_probe: Handler = Handler()
    lifecycle: Lifecycle = Lifecycle()

    @property
    def probed_hosts(self) -> list[str]:
        probes = self.liveness_probe, self.readiness_probe, self.startup_probe
        handlers = (*probes, self.lifecycle.post_start, self.lifecycle.pre_stop)
        return [target.host for one in handlers for target in (one.http_get, one.tcp_socket) if target.host]


class ReadinessGate(_Sparse, frozen=True, kw_only=True):
    condition_type: str = ""


class PodDetails(_Sparse, frozen=True, kw_only=True):
    containers: tuple[ContainerDetails, ...] = ()
    init_containers: tuple[ContainerDetails, ...] = ()
    security_context: SecurityContext = SecurityContext()
    host_network: bool = False
    host_pid: bool = field(default=False, name="hostPID")
    host_ipc: bool = field(default=False, name="hostIPC")
    host_users: bool = True
    os: Name = Name()
    service_account: str = ""
    service_account_name: str = ""
    readiness_gates: tuple[ReadinessGate, ...] = ()
    volume_types: dict[str, str] = field(default_factory=dict)
    """By the volume's name, the key of its source, such as `hostPath`."""
    profile_annotations: dict[str, str] = field(default_factory=dict)
    """The annotations that set AppArmor and seccomp profiles."""


def read_details(template: Any) -> PodDetails | None:
    """The details of a pod or a pod template as it was written, or None if one of them has the wrong type."""
    spec = without_nulls(value_at(template, ("spec",)))
    try:
        details = msgspec.convert(spec, PodDetails)
        volumes = msgspec.convert(spec.get("volumes", ()), list[dict[str, Any]])
        annotations = msgspec.convert(value_at(template, ("metadata", "annotations")) or {}, dict[str, str | None])
    except msgspec.ValidationError:
        return None
    profiles = (APP_ARMOR_ANNOTATION, POD_SECCOMP_ANNOTATION, CONTAINER_SECCOMP_ANNOTATION)
    return replace(
        details,
        volume_types={str(one.get("name")): min(one.keys() - {"name"}, default="emptyDir") for one in volumes},
        profile_annotations={key: value or "" for key, value in annotations.items() if key.startswith(profiles)},
    )
