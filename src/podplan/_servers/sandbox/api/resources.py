"""The kinds that the API serves, and their names in URLs."""

from dataclasses import dataclass

from podplan._kube.apiserver.json_defaults import Json as Json


@dataclass(frozen=True, eq=False)
class Resource:
    """One kind in one version of its group. Built-in resources are singletons: compare them with `is`."""

    group: str
    version: str
    kind: str
    plural: str
    singular: str
    namespaced: bool
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    subresources: tuple[str, ...] = ()
    definition: Json | None = None
    """For a custom resource, its entry in the CustomResourceDefinition's `spec.versions`."""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def path(self) -> str:
        """Where its group version is served, such as `apis/apps/v1`."""
        return f"{'apis' if self.group else 'api'}/{self.api_version}"

    @property
    def name(self) -> str:
        """The name in error messages, such as `deployments.apps`; all versions share it, and their storage."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def group_kind(self) -> str:
        return f"{self.kind}.{self.group}" if self.group else self.kind


BUILT_IN: list[Resource] = []


def _built_in(
    api_version: str, kind: str, short: str = "", sub: str = "", *, cluster: bool = False, category: str = ""
) -> Resource:
    group, _, version = api_version.rpartition("/")
    singular = kind.lower()
    if singular.endswith("y"):
        plural = singular[:-1] + "ies"
    elif singular.endswith("ss"):
        plural = singular + "es"
    else:
        plural = singular.removesuffix("s") + "s"
    names = tuple(short.split()), tuple(category.split()), tuple(sub.split())
    BUILT_IN.append(Resource(group, version, kind, plural, singular, not cluster, *names))
    return BUILT_IN[-1]


CONFIG_MAPS = _built_in("v1", "ConfigMap", "cm")
ENDPOINTS = _built_in("v1", "Endpoints", "ep")
EVENTS = _built_in("v1", "Event", "ev")
LIMIT_RANGES = _built_in("v1", "LimitRange", "limits")
NAMESPACES = _built_in("v1", "Namespace", "ns", "finalize status", cluster=True)
NODES = _built_in("v1", "Node", "no", "status", cluster=True)
CLAIMS = _built_in("v1", "PersistentVolumeClaim", "pvc", "status")
VOLUMES = _built_in("v1", "PersistentVolume", "pv", "status", cluster=True)
PODS = _built_in(
    "v1", "Pod", "po", "attach binding ephemeralcontainers eviction exec log portforward status", category="all"
)
_built_in("v1", "PodTemplate")
REPLICATION_CONTROLLERS = _built_in("v1", "ReplicationController", "rc", "scale status", category="all")
QUOTAS = _built_in("v1", "ResourceQuota", "quota", "status")
SECRETS = _built_in("v1", "Secret")
SERVICE_ACCOUNTS = _built_in("v1", "ServiceAccount", "sa")
SERVICES = _built_in("v1", "Service", "svc", "status", category="all")

_built_in("apiregistration.k8s.io/v1", "APIService", "", "status", cluster=True, category="api-extensions")

CONTROLLER_REVISIONS = _built_in("apps/v1", "ControllerRevision")
DAEMON_SETS = _built_in("apps/v1", "DaemonSet", "ds", "status", category="all")
DEPLOYMENTS = _built_in("apps/v1", "Deployment", "deploy", "scale status", category="all")
REPLICA_SETS = _built_in("apps/v1", "ReplicaSet", "rs", "scale status", category="all")
STATEFUL_SETS = _built_in("apps/v1", "StatefulSet", "sts", "scale status", category="all")

NEW_EVENTS = _built_in("events.k8s.io/v1", "Event", "ev")
"""Another view of EVENTS, translated over HTTP; nothing is stored under it."""

AUTOSCALERS = _built_in("autoscaling/v2", "HorizontalPodAutoscaler", "hpa", "status", category="all")
OLD_AUTOSCALERS = _built_in("autoscaling/v1", "HorizontalPodAutoscaler", "hpa", "status", category="all")
_built_in("batch/v1", "CronJob", "cj", "status", category="all")
JOBS = _built_in("batch/v1", "Job", "", "status", category="all")
_built_in("certificates.k8s.io/v1", "CertificateSigningRequest", "csr", "status", cluster=True)
_built_in("networking.k8s.io/v1", "IngressClass", cluster=True)
_built_in("networking.k8s.io/v1", "Ingress", "ing", "status")
_built_in("networking.k8s.io/v1", "NetworkPolicy", "netpol")
BUDGETS = _built_in("policy/v1", "PodDisruptionBudget", "pdb", "status")

for _kind in ("ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"):
    _built_in("rbac.authorization.k8s.io/v1", _kind, cluster=_kind.startswith("Cluster"))

CSI_DRIVERS = _built_in("storage.k8s.io/v1", "CSIDriver", cluster=True)
_built_in("storage.k8s.io/v1", "CSINode", cluster=True)
_built_in("storage.k8s.io/v1", "CSIStorageCapacity")
STORAGE_CLASSES = _built_in("storage.k8s.io/v1", "StorageClass", "sc", cluster=True)
_built_in("storage.k8s.io/v1", "VolumeAttachment", "", "status", cluster=True)
_built_in("storage.k8s.io/v1", "VolumeAttributesClass", "vac", cluster=True)

for _kind in (
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
):
    _built_in("admissionregistration.k8s.io/v1", _kind, cluster=True, category="api-extensions")

DEFINITIONS = _built_in(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "crd crds", "status", cluster=True, category="api-extensions"
)
PRIORITY_CLASSES = _built_in("scheduling.k8s.io/v1", "PriorityClass", "pc", cluster=True)
LEASES = _built_in("coordination.k8s.io/v1", "Lease")
RUNTIME_CLASSES = _built_in("node.k8s.io/v1", "RuntimeClass", cluster=True)
_built_in("discovery.k8s.io/v1", "EndpointSlice")
_built_in("resource.k8s.io/v1", "DeviceClass", cluster=True)
_built_in("resource.k8s.io/v1", "ResourceClaim", "", "status")
_built_in("resource.k8s.io/v1", "ResourceClaimTemplate")
_built_in("resource.k8s.io/v1", "ResourceSlice", cluster=True)
_built_in("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "", "status", cluster=True)
_built_in("flowcontrol.apiserver.k8s.io/v1", "PriorityLevelConfiguration", "", "status", cluster=True)

REVIEWS = [
    Resource(f"{group}.k8s.io", "v1", kind, f"{kind.lower()}s", kind.lower(), namespaced=False)
    for group, kind in (
        ("authentication", "SelfSubjectReview"),
        ("authorization", "SelfSubjectAccessReview"),
        ("authorization", "SelfSubjectRulesReview"),
    )
]
"""The kinds that `kubectl auth` posts. They are answered and not stored."""
