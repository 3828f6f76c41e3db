"""Builds small Flux and Argo CD repositories, and reads what `podplan check` says of them."""

import json
from dataclasses import dataclass

import yaml

from tests.support.cli import invoke

HERE = "https://git.example/team/fleet.git"
FLUX_SYSTEM = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}


def web(name="web", replicas=3, **metadata):
    """With three replicas, its rollout hangs on the three nodes that podplan assumes. With two, it does not."""
    labels = {"app": name}
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": labels}}
    pod = {
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "containers": [{"name": "web", "image": "web:1"}],
    }
    spec = {
        "replicas": replicas,
        "strategy": {"rollingUpdate": {"maxUnavailable": 0}},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    return resource("apps/v1", "Deployment", name, **metadata, spec=spec)


def chart(folder="charts/web", version="1.0.0", replicas=2, **fields):
    """A chart of `web`, which is named after the release and the value `suffix`."""
    deployment = yaml.safe_dump(web("NAME", "REPLICAS"))
    deployment = deployment.replace("NAME", '"{{ .Release.Name }}{{ .Values.suffix }}"')
    return {
        f"{folder}/Chart.yaml": {"apiVersion": "v2", "name": folder.rpartition("/")[2], "version": version, **fields},
        f"{folder}/values.yaml": {"replicas": replicas},
        f"{folder}/templates/web.yaml": deployment.replace("REPLICAS", "{{ .Values.replicas }}"),
    }


def resource(api_version, kind, name, namespace=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name, namespace="flux-system", **data):
    return resource("v1", "ConfigMap", name, namespace, data=data)


def flux_source(kind, name, namespace="flux-system", **spec):
    return resource("source.toolkit.fluxcd.io/v1", kind, name, namespace, spec=spec)


def kustomization(name, path, **spec):
    spec = {"path": path, "sourceRef": FLUX_SYSTEM, **spec}
    return resource("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, "flux-system", spec=spec)


def helm_release(name, chart=None, **spec):
    if "chartRef" not in spec:
        spec["chart"] = {"spec": {"chart": "./charts/web", "sourceRef": FLUX_SYSTEM, **(chart or {})}}
    return resource("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "shop", spec=spec)


def application(name, *sources, server="https://kubernetes.default.svc", namespace="shop"):
    sources = [{"repoURL": HERE, **source} for source in sources]
    spec = {"project": "default", "destination": {"server": server, "namespace": namespace}}
    spec |= {"source": sources[0]} if len(sources) == 1 else {"sources": sources}
    return resource("argoproj.io/v1alpha1", "Application", name, "argocd", spec=spec)


def replicas_patch(replicas, name="web"):
    patch = json.dumps([{"op": "replace", "path": "/spec/replicas", "value": replicas}])
    return {"patch": patch, "target": {"kind": "Deployment", "name": name}}


def write(root, files):
    """A text is written as it is, a map as one document, and a list as several."""
    (root / ".git").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        documents = content if isinstance(content, list) else [content]
        (root / name).write_text(content if isinstance(content, str) else yaml.safe_dump_all(documents))
    return root


@dataclass
class Outcome:
    report: dict

    @property
    def hangs(self):
        """Whether each workload's rollout can hang, by `namespace/name`."""
        return {name: hangs for (_, name), hangs in self.by_environment.items()}

    @property
    def by_environment(self):
        results = [one for one in self.report["results"] if one["rule"] == "rollout-deadlock"]
        assert all(one["verdict"] != "unknown" for one in results)
        return {
            (one.get("environment"), one["workload"].partition("/")[2]): one["verdict"] != "never" for one in results
        }

    @property
    def gaps(self):
        """Why each object was not checked, by its name."""
        return {one["object"].rpartition("/")[2]: one["why"] for one in self.report["notChecked"]}


def checked(root, *arguments):
    result = invoke("check", root, "--only", "rollout-deadlock", "-o", "json", *arguments)
    assert result.exit_code in (0, 1), result.stderr
    return Outcome(json.loads(result.stdout))


def refused(root, *arguments):
    result = invoke("check", root, *arguments)
    assert result.exit_code == 2, result.stdout
    return result.stderr
