import pytest

import podplan
from conformance.builders import deployment, nodes

NEW_PODS = {"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}
MESH = {"matchLabels": {"mesh": "enabled"}}
BUT_DEFAULT = {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["default"]}]}
WEB, BOTH = "Deployment/default/web", "Deployment/default/web and Deployment/default/api"

CASES = {
    "every pod": ({}, {}, BOTH),
    "every kind": ({"rules": [dict.fromkeys(NEW_PODS, ("*",))], "objectSelector": None}, {}, BOTH),
    "by the pod's labels": ({"objectSelector": {"matchLabels": {"app": "web"}, "matchExpressions": None}}, {}, WEB),
    "a namespace that opts in": ({"namespaceSelector": MESH}, {"mesh": "enabled"}, BOTH),
    "a namespace that does not": ({"namespaceSelector": MESH}, {}, None),
    "a namespace left out by name": ({"namespaceSelector": BUT_DEFAULT}, {}, None),
    "another kind": ({"rules": [NEW_PODS | {"resources": ["services"]}]}, {}, None),
    "updates only": ({"rules": [NEW_PODS | {"operations": ["UPDATE"]}]}, {}, None),
    "malformed": ({"rules": 3}, {}, None),
}


@pytest.mark.parametrize(("fields", "namespace_labels", "selected"), CASES.values(), ids=CASES)
def test_a_webhook_is_an_assumption_only_where_it_selects_pods(fields, namespace_labels, selected):
    configuration = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "mesh"},
        "webhooks": [{"name": "inject.mesh.example", "rules": [NEW_PODS]} | fields],
    }
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": namespace_labels}}
    objects = [*nodes(1), namespace, configuration, deployment("web"), deployment("api")]
    report = podplan.check(*objects, only=["unschedulable"])
    said = [line.partition(". ")[0] for line in report.assumptions if "webhook" in line]
    assert said == ([f"The webhook inject.mesh.example selects the pods of {selected}"] if selected else [])
    assert report.not_checked == ()
