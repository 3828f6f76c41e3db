"""Small objects, and where they are posted."""

CORE = "/api/v1/namespaces/default"
APPS = "/apis/apps/v1/namespaces/default"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
WIDGETS = "/apis/example.com/v1/namespaces/default/widgets"
CONTAINER = {"name": "web", "image": "nginx:1.27"}


def of_kind(api_version, kind, name, metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def config_map(name, metadata=None, **data):
    return of_kind("v1", "ConfigMap", name, metadata, data=data)


def pod(name, metadata=None, **spec):
    return of_kind("v1", "Pod", name, metadata, spec={"containers": [CONTAINER], **spec})


def template(name, **spec):
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [CONTAINER], **spec}}


def workload(name, kind="Deployment", pod_spec=None, **spec):
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template(name, **(pod_spec or {})), **spec}
    return of_kind("apps/v1", kind, name, spec=spec)


def service(name, **spec):
    return of_kind("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}], **spec})


def widget(name, **fields):
    return of_kind("example.com/v1", "Widget", name, **fields)


def widget_definition():
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {
            "status": {},
            "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"},
        },
        "additionalPrinterColumns": [
            {"name": "Size", "type": "integer", "jsonPath": ".spec.size"},
            {"name": "Ready", "type": "string", "jsonPath": '.status.conditions[?(@.type=="Ready")].status'},
        ],
    }
    names = {"plural": "widgets", "kind": "Widget", "shortNames": ["wg"]}
    spec = {"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]}
    return of_kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=spec)
