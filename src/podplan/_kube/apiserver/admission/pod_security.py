"""Pod Security admission: the baseline and restricted standards of each version, in the API server's words."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from podplan._kube.apiserver.validation.faults import Forbidden
from podplan._kube.objects.labels import POD_SECURITY_LEVEL, POD_SECURITY_VERSION
from podplan._kube.objects.pod_details import (
    APP_ARMOR_ANNOTATION,
    CONTAINER_SECCOMP_ANNOTATION,
    POD_SECCOMP_ANNOTATION,
    ContainerDetails,
    PodDetails,
    Profile,
    SecurityContext,
)
from podplan._kube.versions import KubeVersion

_LEVELS = ("privileged", "baseline", "restricted")
_PINNED_VERSION = re.compile(r"v1\.(0|[1-9][0-9]{0,17})")

_DEFAULT_CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID
    SETPCAP SETUID SYS_CHROOT"""
_SAFE_VOLUMES = "configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret"
_SAFE_SYSCTLS_SINCE = {
    0: """kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies net.ipv4.ping_group_range
        net.ipv4.ip_unprivileged_port_start""",
    27: "net.ipv4.ip_local_reserved_ports",
    29: """net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl
        net.ipv4.tcp_keepalive_probes""",
    32: "net.ipv4.tcp_rmem net.ipv4.tcp_wmem",
    37: "net.ipv4.tcp_slow_start_after_idle net.ipv4.tcp_notsent_lowat",
}


class Standard(NamedTuple):
    """What a namespace enforces."""

    level: str
    version: str
    minor: int
    """The release whose checks apply. A server knows of none later than its own."""

    def __str__(self) -> str:
        return f"{self.level}:{self.version}"


def enforced_standard(labels: Mapping[str, str], server: KubeVersion) -> Standard | None:
    """The server reads a level that it does not know as `restricted`, and such a version as `latest`."""
    level = labels.get(POD_SECURITY_LEVEL, "privileged")
    if level == "privileged":
        return None
    pinned = _PINNED_VERSION.fullmatch(labels.get(POD_SECURITY_VERSION, ""))
    version, minor = (pinned[0], min(int(pinned[1]), server.minor)) if pinned else ("latest", server.minor)
    return Standard(level if level in _LEVELS else "restricted", version, minor)


def enforce_standard(standard: Standard, pod: PodDetails) -> None:
    if violations := ", ".join(f"{reason} ({detail})" for reason, detail in _Review(standard, pod).violations()):
        raise Forbidden(f'violates PodSecurity "{standard}": {violations}', "spec")


def with_annotated_profiles(pod: PodDetails) -> PodDetails:
    """Copies an annotation that lifts AppArmor into its container's field, as the server does before admission."""
    unconfined = Profile(type="Unconfined")

    def copied(container: ContainerDetails) -> ContainerDetails:
        context, annotation = container.security_context, APP_ARMOR_ANNOTATION + container.name
        if context.app_armor_profile or pod.profile_annotations.get(annotation) != "unconfined":
            return container
        return replace(container, security_context=replace(context, app_armor_profile=unconfined))

    if pod.os.name == "windows" or pod.security_context.app_armor_profile == unconfined:
        return pod
    return replace(
        pod, containers=tuple(map(copied, pod.containers)), init_containers=tuple(map(copied, pod.init_containers))
    )


def unsafe_sysctls(pod: PodDetails, minor: int) -> list[str]:
    safe = {name for since, names in _SAFE_SYSCTLS_SINCE.items() if minor >= since for name in names.split()}
    return [one.name for one in pod.security_context.sysctls if one.name not in safe]


_Violations = Iterator[tuple[str, str]]
"""Each is a reason and its detail."""
_Offence = Callable[[SecurityContext], Iterable[str]]
"""The forbidden values in one security context."""


class _Review:
    def __init__(self, standard: Standard, pod: PodDetails) -> None:
        self._pod, self._minor = pod, standard.minor
        self._restricted = standard.level == "restricted"
        self._containers = (*pod.init_containers, *pod.containers)
        self._is_windows = pod.os.name == "windows" and self._minor >= 25
        self._has_own_users = not pod.host_users and self._minor >= 35

    def violations(self) -> _Violations:
        """In the server's order. A restricted check takes the place of the baseline check on the same field."""
        yield from self._app_armor()
        if not self._restricts_since(22):
            yield from self._default_capabilities()
        yield from self._host_access()
        yield from self._flag("privileged", "securityContext.privileged=true", lambda one: one.privileged, pod=False)
        if not (self._restricts_since(35) or self._has_own_users):
            yield from self._proc_mount()
        yield from self._se_linux()
        if not self._restricts_since(19):
            yield from self._seccomp_types() if self._minor >= 19 else self._seccomp_annotations()
        if sysctls := unsafe_sysctls(self._pod, self._minor):
            yield "forbidden sysctls", ", ".join(sysctls)
        host_process = "securityContext.windowsOptions.hostProcess=true"
        yield from self._flag("hostProcess", host_process, lambda one: one.windows_options.host_process)
        if self._restricted:
            yield from self._restrictions()

    def _restrictions(self) -> _Violations:
        if self._minor >= 8 and not self._is_windows and (who := self._who(lambda one: one.allow_privilege_escalation)):
            yield "allowPrivilegeEscalation != false", f"{who} must set securityContext.allowPrivilegeEscalation=false"
        if self._minor >= 22 and not self._is_windows:
            yield from self._dropped_capabilities()
        if self._minor >= 35:
            yield from self._proc_mount()
        if types := {name: one for name, one in self._pod.volume_types.items() if one not in _SAFE_VOLUMES.split()}:
            used = _named("restricted volume type", sorted(set(types.values())))
            yield "restricted volume types", _using("volume", types, used)
        if not self._has_own_users:
            yield from self._non_root()
        if self._minor >= 19 and not self._is_windows:
            wanted = 'seccompProfile.type to "RuntimeDefault" or "Localhost"'
            yield from list(self._seccomp_types()) or self._unset(
                "seccompProfile", wanted, lambda one: one.seccomp_profile
            )

    def _restricts_since(self, minor: int) -> bool:
        return self._restricted and self._minor >= minor

    def _who(self, offends: Callable[[SecurityContext], object], *, pod: bool = False) -> str:
        """Names the containers whose security context offends, and with `pod` the pod if its own does."""
        names = [one.name for one in self._containers if offends(one.security_context)]
        whole = pod and offends(self._pod.security_context)
        return " and ".join(filter(None, ("pod" if whole else "", _named("container", names))))

    def _offenders(self, offence: _Offence, *, pod: bool = False) -> tuple[str, list[str]]:
        contexts = [one.security_context for one in self._containers] + [self._pod.security_context] * pod
        return self._who(offence, pod=pod), sorted({value for one in contexts for value in offence(one)})

    def _flag(
        self, reason: str, setting: str, is_set: Callable[[SecurityContext], bool], *, pod: bool = True
    ) -> _Violations:
        if who := self._who(is_set, pod=pod):
            yield reason, f"{who} must not set {setting}"

    def _unset(self, reason: str, setting: str, value: Callable[[SecurityContext], object]) -> _Violations:
        if value(self._pod.security_context) is None and (who := self._who(lambda one: value(one) is None)):
            yield reason, f"pod or {who} must set securityContext.{setting}"

    def _app_armor(self) -> _Violations:
        who, types = self._offenders(lambda one: _unconfined(one.app_armor_profile), pod=True)
        annotations = sorted(
            f"{key}={json.dumps(value)}"
            for key, value in self._pod.profile_annotations.items()
            if key.startswith(APP_ARMOR_ANNOTATION) and value not in ("", "runtime/default")
            if not value.startswith("localhost/")
        )
        if values := types + annotations:
            who = " and ".join(filter(None, (who, _plural("annotation", annotations) if annotations else "")))
            detail = f"{who} must not set AppArmor profile type to {_quoted(values)}"
            yield _plural("forbidden AppArmor profile", values), detail

    def _added_capabilities(self, allowed: Collection[str]) -> str:
        who, added = self._offenders(lambda one: [name for name in one.capabilities.add if name not in allowed])
        return who and f"{who} must not include {_quoted(added)} in securityContext.capabilities.add"

    def _default_capabilities(self) -> _Violations:
        if detail := self._added_capabilities(_DEFAULT_CAPABILITIES.split()):
            yield "non-default capabilities", detail

    def _dropped_capabilities(self) -> _Violations:
        who = self._who(lambda one: "ALL" not in one.capabilities.drop)
        kept = who and f'{who} must set securityContext.capabilities.drop=["ALL"]'
        if detail := "; ".join(filter(None, (kept, self._added_capabilities(["NET_BIND_SERVICE"])))):
            yield "unrestricted capabilities", detail

    def _host_access(self) -> _Violations:
        pod = self._pod
        shared = {"hostNetwork": pod.host_network, "hostPID": pod.host_pid, "hostIPC": pod.host_ipc}
        if any(shared.values()):
            yield "host namespaces", ", ".join(f"{name}=true" for name, is_set in shared.items() if is_set)
        if not self._restricted and (paths := [name for name, one in pod.volume_types.items() if one == "hostPath"]):
            yield "hostPath volumes", _named("volume", paths)
        ports = [
            (one.name, str(number))
            for one in self._containers
            for port in one.ports
            if (number := port.host_port or port.container_port * pod.host_network)
        ]
        if ports:
            numbers = sorted({number for _, number in ports})
            yield "hostPort", _using("container", dict(ports), f"{_plural('hostPort', numbers)} {', '.join(numbers)}")
        if self._minor >= 34 and (probing := [one for one in self._containers if one.probed_hosts]):
            hosts = _named("probe or lifecycle host", sorted({host for one in probing for host in one.probed_hosts}))
            yield "probe or lifecycle host", _using("container", sorted(one.name for one in probing), hosts)

    def _proc_mount(self) -> _Violations:
        who, types = self._offenders(lambda one: {one.proc_mount} - {"Default"})
        if who:
            yield "procMount", f"{who} must not set securityContext.procMount to {_quoted(types)}"

    def _se_linux(self) -> _Violations:
        allowed = {"", "container_t", "container_init_t", "container_kvm_t", "container_engine_t" * (self._minor >= 31)}

        def types(one: SecurityContext) -> set[str]:
            return {one.se_linux_options.type} - allowed

        def identities(one: SecurityContext) -> list[str]:
            return [name for name in ("user", "role") if getattr(one.se_linux_options, name)]

        if who := self._who(lambda one: types(one) or identities(one), pod=True):
            faults = [_named("type", self._offenders(types, pod=True)[1])]
            faults += (f"{name} may not be set" for name in reversed(self._offenders(identities, pod=True)[1]))
            detail = "; ".join(filter(None, faults))
            yield "seLinuxOptions", f"{who} set forbidden securityContext.seLinuxOptions: {detail}"

    def _seccomp_types(self) -> _Violations:
        who, types = self._offenders(lambda one: _unconfined(one.seccomp_profile), pod=True)
        if who:
            yield "seccompProfile", f"{who} must not set securityContext.seccompProfile.type to {_quoted(types)}"

    def _seccomp_annotations(self) -> _Violations:
        keys = {POD_SECCOMP_ANNOTATION, *(CONTAINER_SECCOMP_ANNOTATION + one.name for one in self._containers)}
        forbidden = sorted(
            f"{key}={json.dumps(value)}"
            for key, value in self._pod.profile_annotations.items()
            if key in keys and value not in ("runtime/default", "docker/default") and not value.startswith("localhost/")
        )
        if forbidden:
            yield "seccompProfile", f"forbidden {_plural('annotation', forbidden)} {', '.join(forbidden)}"

    def _non_root(self) -> _Violations:
        reason = "runAsNonRoot != true"
        explicit = self._flag(reason, "securityContext.runAsNonRoot=false", lambda one: one.run_as_non_root is False)
        yield from list(explicit) or self._unset(reason, "runAsNonRoot=true", lambda one: one.run_as_non_root)
        if self._minor >= 23:
            yield from self._flag("runAsUser=0", "runAsUser=0", lambda one: one.run_as_user == 0)


def _unconfined(profile: Profile | None) -> list[str]:
    return [profile.type] if profile and profile.type not in ("RuntimeDefault", "Localhost") else []


def _quoted(values: Iterable[str]) -> str:
    return ", ".join(f'"{value}"' for value in values)


def _plural(noun: str, values: Collection[str]) -> str:
    return noun if len(values) == 1 else f"{noun}s"


def _named(noun: str, values: Collection[str]) -> str:
    return f"{_plural(noun, values)} {_quoted(values)}" if values else ""


def _using(noun: str, users: Collection[str], what: str) -> str:
    return f"{_named(noun, users)} {'uses' if len(users) == 1 else 'use'} {what}"
