"""Operators' resources, and short ways to ask about them."""

import podplan
from conformance import builders as b

THREE_NODES = "zones=3,nodes=3"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
PG = "Cluster/default/pg"


def cnpg(instances, **spec):
    spec = {"instances": instances, "storage": {"size": "1Gi"}, **spec}
    return b.resource("postgresql.cnpg.io/v1", "Cluster", "pg", "default", spec=spec)


def zalando(instances, **spec):
    spec = {"teamId": "team", "numberOfInstances": instances, "volume": {"size": "1Gi"}, **spec}
    return b.resource("acid.zalan.do/v1", "postgresql", "db", "default", spec=spec)


def prometheus(kind="Prometheus", **spec):
    return b.resource("monitoring.coreos.com/v1", kind, "main", "default", spec=spec)


def kafka(**settings):
    return b.resource("kafka.strimzi.io/v1", "Kafka", "bus", "default", spec={"kafka": settings})


def node_pool(name, replicas, roles=("broker",), **spec):
    spec = {"replicas": replicas, "roles": list(roles), "storage": {"type": "ephemeral"}, **spec}
    pool = b.resource("kafka.strimzi.io/v1", "KafkaNodePool", name, "default", spec=spec)
    pool["metadata"]["labels"] = {"strimzi.io/cluster": "bus"}
    return pool


def elasticsearch(*node_sets, **spec):
    spec = {"nodeSets": list(node_sets), **spec}
    return b.resource("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "es", "default", spec=spec)


def node_set(name, count, *roles, **fields):
    return {"name": name, "count": count, **({"config": {"node.roles": list(roles)}} if roles else {}), **fields}


def apart(labels):
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def results(rule, *manifests, cluster=THREE_NODES, **inputs):
    return {one.workload: one for one in podplan.check(*manifests, only=[rule], cluster=cluster, **inputs).results}


def verdicts(rule, *manifests, **inputs):
    return {workload: one.verdict for workload, one in results(rule, *manifests, **inputs).items()}


def placed(*manifests, cluster=THREE_NODES, **inputs):
    (outcome,) = podplan.simulate(*manifests, cluster=cluster, **inputs).outcomes
    return {workload: sum(nodes.values()) for workload, nodes in outcome.placement.items()}
