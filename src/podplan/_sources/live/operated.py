"""The operators' resources that a live read includes, and the fields that their entries in the table map."""

from podplan._kube.objects.pod import Container, PodSpec, PodTemplateSpec
from podplan._sources.live.pruning import Kept


def _under(path: str, fields: str) -> tuple[Kept, ...]:
    return tuple(f"{path}.{one}" for one in fields.split())


_CLUSTER = _under(
    "spec",
    "instances imageName inheritedMetadata resources schedulerName priorityClassName affinity "
    "storage walStorage tablespaces.name tablespaces.storage enablePDB nodeMaintenanceWindow minSyncReplicas "
    "topologySpreadConstraints postgresql.synchronous",
)
_POSTGRESQL = (
    ("spec", PodSpec),
    ("spec.sidecars", Container),
    *_under("spec", "numberOfInstances teamId dockerImage resources podPriorityClassName nodeAffinity volume"),
    *_under("spec.patroni", "synchronous_mode synchronous_mode_strict synchronous_node_count"),
)
_MONITORING = (
    ("spec", PodSpec),
    *_under("spec", "replicas shards image resources podMetadata storage listenLocal thanos.resources"),
    *_under(
        "spec", "topologySpreadConstraints podManagementPolicy updateStrategy persistentVolumeClaimRetentionPolicy"
    ),
)
_KAFKA = (
    ("spec.kafka.template.pod", PodSpec),
    *_under("spec.kafka", "resources rack template.pod.metadata template.podDisruptionBudget"),
)
_NODE_POOL = (("spec.template.pod", PodSpec), *_under("spec", "replicas roles resources storage template.pod.metadata"))
_ELASTICSEARCH = (
    ("spec.nodeSets.podTemplate", PodTemplateSpec),
    "spec.podDisruptionBudget",
    *_under("spec.nodeSets", "name count resources zoneAwareness volumeClaimTemplates"),
    *_under("spec.nodeSets.config.node", "roles master data ingest"),
)

OPERATED: tuple[tuple[str, tuple[str, ...], str, str, tuple[Kept, ...]], ...] = (
    ("postgresql.cnpg.io", ("v1",), "Cluster", "clusters", _CLUSTER),
    ("acid.zalan.do", ("v1",), "postgresql", "postgresqls", _POSTGRESQL),
    ("monitoring.coreos.com", ("v1",), "Prometheus", "prometheuses", _MONITORING),
    ("monitoring.coreos.com", ("v1",), "Alertmanager", "alertmanagers", _MONITORING),
    ("kafka.strimzi.io", ("v1", "v1beta2"), "Kafka", "kafkas", _KAFKA),
    ("kafka.strimzi.io", ("v1", "v1beta2"), "KafkaNodePool", "kafkanodepools", _NODE_POOL),
    ("elasticsearch.k8s.elastic.co", ("v1",), "Elasticsearch", "elasticsearches", _ELASTICSEARCH),
)
