"""The input's admission webhooks and policies, and which requests each of them intercepts."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, NamedTuple

import msgspec

from podplan._kube.apiserver.admission.admit import namespaces_of
from podplan._kube.apiserver.admission.meshes import Mesh, mesh_of_webhook
from podplan._kube.objects.labels import NAMESPACE_NAME
from podplan._kube.objects.meta import LabelSelector, Part
from podplan._kube.objects.pod import Named, Pod
from podplan._kube.objects.raw import without_nulls
from podplan._kube.objects.selectors import matches
from podplan._kube.objects.workloads import Controller, pod_template
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.kinds import group_of
from podplan._wording import listed

ADMISSION_GROUP = "admissionregistration.k8s.io"

SWITCHED_OFF = ("", "false", "disabled", "off", "no", "ignore")


class Request(NamedTuple):
    """A write to the API server. `kind` is such as `Pod`, or `Pod/eviction` for a subresource."""

    group: str
    kind: str
    labels: Mapping[str, str]
    namespace: str
    namespace_labels: Mapping[str, str]
    operation: str = "CREATE"

    def is_selected(self, by_labels: LabelSelector | None, by_namespace: LabelSelector | None) -> bool:
        pairs = (by_labels, self.labels), (by_namespace, {**self.namespace_labels, NAMESPACE_NAME: self.namespace})
        return all(selector is None or matches(selector, labels) for selector, labels in pairs)

    def is_in(self, namespaces: tuple[str, ...]) -> bool:
        return any(fnmatchcase(self.namespace, pattern) for pattern in namespaces)


class Interceptor(NamedTuple):
    title: str
    """Such as `webhook inject.mesh.example`."""
    mutates: bool
    intercepts: Callable[[Request], bool]

    @property
    def mesh(self) -> Mesh | None:
        """The service mesh whose sidecar it injects."""
        return mesh_of_webhook(self.title) if self.mutates else None


class _Rule(Part, frozen=True, kw_only=True):
    api_groups: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    resource_names: tuple[str, ...] = ()
    scope: str = "*"

    def covers(self, request: Request) -> bool:
        kind, _, part = request.kind.lower().partition("/")
        return bool(
            self.scope != "Cluster"
            and {request.group, "*"} & set(self.api_groups)
            and {request.operation, "*"} & set(self.operations)
            and any(
                resource in (f"{kind}s", "*") and subresource in (part, "*")
                for resource, _, subresource in (one.partition("/") for one in self.resources)
            )
        )


class _Selectors(Part, frozen=True, kw_only=True):
    namespace_selector: LabelSelector | None = None
    object_selector: LabelSelector | None = None


class _Webhook(_Selectors, frozen=True, kw_only=True):
    name: str
    rules: tuple[_Rule, ...] = ()

    def covers(self, request: Request) -> bool:
        selected = request.is_selected(self.object_selector, self.namespace_selector)
        return selected and any(rule.covers(request) for rule in self.rules)


class _Match(_Selectors, frozen=True, kw_only=True):
    resource_rules: tuple[_Rule, ...] = ()
    exclude_resource_rules: tuple[_Rule, ...] = ()

    def covers(self, request: Request) -> bool:
        return (
            request.is_selected(self.object_selector, self.namespace_selector)
            and (not self.resource_rules or any(rule.covers(request) for rule in self.resource_rules))
            and not any(rule.covers(request) and not rule.resource_names for rule in self.exclude_resource_rules)
        )


class _PolicySpec(Part, frozen=True, kw_only=True):
    """That of an admission policy or of its binding."""

    match_constraints: _Match = _Match()
    match_resources: _Match = _Match()
    policy_name: str = ""
    validation_actions: tuple[str, ...] = ("Deny",)


class AdmissionObject(Part, frozen=True, kw_only=True):
    """What podplan reads of a webhook configuration, an admission policy or a binding."""

    metadata: Named
    webhooks: tuple[_Webhook, ...] = ()
    spec: _PolicySpec | None = None


class _KyvernoResources(Part, frozen=True, kw_only=True):
    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None

    def covers(self, request: Request) -> bool:
        # A kind may come after its group and version, and a selector may hold wildcards.
        kinds = (request.kind, f"v1/{request.kind}", f"{request.group}/v1/{request.kind}")
        plain = (None if b"*" in msgspec.json.encode(one) else one for one in (self.selector, self.namespace_selector))
        return (
            (not self.kinds or any(fnmatchcase(kind, pattern) for kind in kinds for pattern in self.kinds))
            and (not self.namespaces or request.is_in(self.namespaces))
            and (not self.operations or request.operation in self.operations)
            and request.is_selected(*plain)
        )


class _KyvernoFilter(Part, frozen=True, kw_only=True):
    resources: _KyvernoResources = _KyvernoResources()
    any: "tuple[_KyvernoFilter, ...]" = ()
    all: "tuple[_KyvernoFilter, ...]" = ()

    def covers(self, request: Request) -> bool:
        if self.any:
            return any(one.covers(request) for one in self.any)
        return self.resources.covers(request) and all(one.covers(request) for one in self.all)


class _KyvernoValidation(Part, frozen=True, kw_only=True):
    failure_action: str = ""
    failure_action_overrides: tuple[Any, ...] = ()


class _KyvernoRule(Part, frozen=True, kw_only=True):
    match: _KyvernoFilter = _KyvernoFilter()
    exclude: dict[str, Any] = {}  # noqa: RUF012
    validate: _KyvernoValidation | None = None
    mutate: Any = None
    verify_images: Any = None


class _KyvernoSpec(Part, frozen=True, kw_only=True):
    rules: tuple[_KyvernoRule, ...] = ()
    admission: bool = True
    validation_failure_action: str = "Audit"
    validation_failure_action_overrides: tuple[Any, ...] = ()

    def enforces(self, rule: _KyvernoRule) -> bool:
        if rule.validate is None:
            return bool(rule.mutate or rule.verify_images)
        overridden = rule.validate.failure_action_overrides or self.validation_failure_action_overrides
        return bool(overridden) or (rule.validate.failure_action or self.validation_failure_action).lower() != "audit"


class _Kinds(Part, frozen=True, kw_only=True):
    kinds: tuple[str, ...] = ()


class _GatekeeperMatch(Part, frozen=True, kw_only=True):
    kinds: tuple[_Kinds, ...] = ()
    namespaces: tuple[str, ...] = ()
    excluded_namespaces: tuple[str, ...] = ()
    label_selector: LabelSelector | None = None
    namespace_selector: LabelSelector | None = None
    scope: str = "*"


class _GatekeeperSpec(Part, frozen=True, kw_only=True):
    match: _GatekeeperMatch = _GatekeeperMatch()
    apply_to: tuple[_Kinds, ...] = ()
    enforcement_action: str = "deny"

    def covers(self, request: Request) -> bool:
        match = self.match
        return (
            match.scope != "Cluster"
            and all(
                not entries or any(not one.kinds or {request.kind, "*"} & set(one.kinds) for one in entries)
                for entries in (match.kinds, self.apply_to)
            )
            and (not match.namespaces or request.is_in(match.namespaces))
            and not request.is_in(match.excluded_namespaces)
            and request.is_selected(match.label_selector, match.namespace_selector)
        )


def interceptors(inventory: Inventory) -> list[Interceptor]:
    """Those that can refuse or change a request. One that only warns or audits is left out."""
    found: list[Interceptor] = []
    built_in: dict[tuple[str, str], AdmissionObject] = {}
    for source in inventory.parsed_others:
        group, kind = group_of(source.raw["apiVersion"]), source.raw["kind"]
        # The API server would not store a malformed one.
        with suppress(msgspec.ValidationError):
            if group == ADMISSION_GROUP:
                obj = msgspec.convert(without_nulls(source.raw), AdmissionObject)
                built_in[kind, obj.metadata.name] = obj
            elif group.endswith(("kyverno.io", "gatekeeper.sh")):
                found += _of_policy_engine(group, without_nulls(source.raw))
    for (kind, _), obj in built_in.items():
        mutates = kind.startswith("Mutating")
        found += (Interceptor(f"webhook {one.name}", mutates, one.covers) for one in obj.webhooks)
        if kind.endswith("Binding") and obj.spec and "Deny" in obj.spec.validation_actions:
            key = kind.removesuffix("Binding"), obj.spec.policy_name
            policy = built_in[key].spec if key in built_in else None
            both = obj.spec.match_resources, (policy or _PolicySpec()).match_constraints
            found.append(Interceptor(" ".join(key), mutates, partial(_all_cover, both)))
    return found


def _all_cover(parts: tuple[_Match, ...], request: Request) -> bool:
    return all(part.covers(request) for part in parts)


def _of_policy_engine(group: str, raw: dict[str, Any]) -> Iterator[Interceptor]:
    kind, spec = raw["kind"], raw.get("spec", {})
    metadata = msgspec.convert(raw.get("metadata", {}), dict[str, Any])
    title = f"{'Kyverno' if 'kyverno' in group else 'Gatekeeper'} {kind} {metadata.get('name', '')}"
    home = metadata.get("namespace") if kind == "Policy" or kind.startswith("Namespaced") else None

    def at_home(covers: Callable[[Request], bool]) -> Callable[[Request], bool]:
        return lambda request: home in (None, request.namespace) and covers(request)

    if group == "kyverno.io" and kind in ("ClusterPolicy", "Policy"):
        policy = msgspec.convert(spec, _KyvernoSpec)
        for rule in filter(policy.enforces, policy.rules if policy.admission else ()):
            yield Interceptor(title, bool(rule.mutate), at_home(partial(_kyverno_rule_covers, rule)))
    elif group == "policies.kyverno.io" and kind.endswith(("ValidatingPolicy", "MutatingPolicy")):
        expressions = msgspec.convert(spec, _PolicySpec)
        if "Deny" in expressions.validation_actions:
            yield Interceptor(title, "Mutating" in kind, at_home(expressions.match_constraints.covers))
    elif group in ("constraints.gatekeeper.sh", "mutations.gatekeeper.sh"):
        constraint = msgspec.convert(spec, _GatekeeperSpec)
        if constraint.enforcement_action not in ("dryrun", "warn"):
            yield Interceptor(title, group.startswith("mutations"), constraint.covers)


def _kyverno_rule_covers(rule: _KyvernoRule, request: Request) -> bool:
    """An exclusion counts only if podplan can read all of it. One by user or by name may not apply."""
    entries = rule.exclude.get("any")
    for entry in entries if isinstance(entries, list) else [rule.exclude]:
        with suppress(msgspec.ValidationError):
            written = msgspec.convert(entry, dict[str, dict[str, Any]])
            resources = written.get("resources", {})
            is_known = len(written) == 1 and resources.keys() <= set(_KyvernoResources.__struct_encode_fields__)
            excluded = msgspec.convert(resources, _KyvernoResources)
            is_exact = b"*" not in msgspec.json.encode((excluded.selector, excluded.namespace_selector))
            if resources and is_known and is_exact and excluded.covers(request):
                return False
    return rule.match.covers(request)


def webhook_assumptions(manifests: Inventory, cluster: Inventory) -> Iterator[str]:
    """An assumption for each webhook or policy that may change the manifests' pods."""
    inventory = cluster + manifests
    mutators = [one for one in interceptors(inventory) if one.mutates and not one.mesh]
    namespaces = namespaces_of(inventory.objects) if mutators else {}
    for mutator in mutators:
        selected = [
            obj.id
            for obj in manifests.objects
            if isinstance(obj, Controller | Pod) and not obj.metadata.uid
            if mutator.intercepts(
                Request(
                    "",
                    Pod.kind,
                    pod_template(obj).metadata.labels,
                    obj.namespace,
                    namespaces[obj.namespace].labels if obj.namespace in namespaces else {},
                )
            )
        ]
        if selected:
            yield (
                f"The {mutator.title} selects the pods of {listed(dict.fromkeys(selected))}. "
                "What it would change, such as adding a sidecar, is not modelled."
            )
