"""`--download`, against a Helm repository, an OCI registry and a web server on loopback."""

import hashlib
import io
import json
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
import yaml

from tests.support.cli import invoke
from tests.support.gitops import application, chart, checked, flux_source, helm_release, kustomization, web, write

pytestmark = pytest.mark.usefixtures("helm", "kustomize")
REPLICAS = {"1.0.0": 2, "1.1.0": 3, "2.0.0": 2}
MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def packed(files):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            data = (content if isinstance(content, str) else yaml.safe_dump(content)).encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return archive.getvalue()


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def pages():
    served, index = {"/v2/": b"{}", "/web.yaml": yaml.safe_dump(web("fetched")).encode()}, []
    for version, replicas in REPLICAS.items():
        files = chart("web", version, replicas) | {"web/large.yaml": {"replicas": 3}}
        archive, config = packed(files), json.dumps(files["web/Chart.yaml"]).encode()
        index.append(files["web/Chart.yaml"] | {"urls": [f"web-{version}.tgz"]})
        layers = [
            {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": digest(data), "size": len(data)}
            for kind, data in (("config.v1+json", config), ("chart.content.v1.tar+gzip", archive))
        ]
        manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, "config": layers[0], "layers": layers[1:]})
        served[f"/web-{version}.tgz"] = archive
        served |= {f"/v2/charts/web/blobs/{digest(data)}": data for data in (archive, config)}
        served |= {
            f"/v2/charts/web/manifests/{name}": manifest.encode() for name in (version, digest(manifest.encode()))
        }
    served["/index.yaml"] = yaml.safe_dump({"apiVersion": "v1", "entries": {"web": index}}).encode()
    served["/v2/charts/web/tags/list"] = json.dumps({"name": "charts/web", "tags": list(REPLICAS)}).encode()
    return served


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        body = self.server.pages.get(self.path.partition("?")[0], b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", MANIFEST if "/manifests/" in self.path else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", digest(body))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    for variable in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(variable, str(tmp_path_factory.mktemp("home")))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.asked, server.host = pages(), [], f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def from_repository(name, source, **spec):
    return helm_release(name, {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": source}, **spec})


def test_flux_fetches_from_repositories_and_registries(tmp_path, server):
    registry = f"oci://{server.host}/charts"
    references = {
        "tag": {"tag": "1.1.0"},
        "semver": {"semver": "1.x"},
        "digest": {"digest": digest(server.pages["/v2/charts/web/manifests/1.1.0"])},
    }
    objects = [
        web(),
        flux_source("HelmRepository", "http", "shop", url=f"http://{server.host}"),
        flux_source("HelmRepository", "oci", "shop", url=registry, type="oci", insecure=True),
        from_repository("pinned", "http", version="1.0.0"),
        from_repository("range", "http", version=">=1.0.0 <2.0.0"),
        from_repository("latest", "http"),
        from_repository("files", "http", version="1.0.0", valuesFiles=["large.yaml"]),
        from_repository("registry", "oci", version="1.1.0"),
        from_repository("absent", "http", version="9.0.0"),
        from_repository("sourceless", "nowhere"),
    ]
    for name, reference in references.items():
        objects.append(flux_source("OCIRepository", name, "shop", url=f"{registry}/web", ref=reference, insecure=True))
        objects.append(helm_release(name, chartRef={"kind": "OCIRepository", "name": name}))
    write(tmp_path, {"all.yaml": objects})

    offline = checked(tmp_path)
    assert len(offline.gaps) == 10 and all("--download" in why for why in offline.gaps.values())
    assert server.asked == []

    outcome = checked(tmp_path, "--download")
    hanging = {f"shop/{name}": True for name in ("range", "files", "registry", *references)}
    assert outcome.hangs == hanging | {"default/web": True, "shop/pinned": False, "shop/latest": False}
    assert outcome.gaps.keys() == {"absent", "sourceless"}
    assert "could not be fetched" in outcome.gaps["absent"]


def test_in_sarif_a_downloaded_chart_is_at_the_file_that_declares_it(tmp_path, server, monkeypatch):
    url = f"http://{server.host}"
    flux = [flux_source("HelmRepository", "http", "shop", url=url), from_repository("flux", "http", version="1.1.0")]
    argo = application("argo", {"repoURL": url, "chart": "web", "targetRevision": "1.1.0"})
    overlay = {"helmCharts": [{"name": "web", "repo": url, "version": "1.1.0", "releaseName": "inflated"}]}
    files = {"flux.yaml": flux, "argo.yaml": argo, "overlay/kustomization.yaml": overlay}
    write(tmp_path, files | {"README.md": "text\n"})
    monkeypatch.chdir(tmp_path)
    run = invoke("check", ".", "--download", "--only=rollout-deadlock", "-o", "sarif")
    results = json.loads(run.stdout)["runs"][0]["results"]
    places = [place for one in results for place in (*one["locations"], *one.get("relatedLocations", ()))]
    assert {place["physicalLocation"]["artifactLocation"]["uri"] for place in places} == set(files)
    changes = [change for one in results for fix in one.get("fixes", ()) for change in fix["artifactChanges"]]
    assert {one["artifactLocation"]["uri"] for one in changes} == {"flux.yaml", "overlay/kustomization.yaml"}


def test_argo_fetches_a_pinned_version_once(tmp_path, server):
    remote = {"chart": "web", "targetRevision": "1.0.0", "helm": {"valueFiles": ["$values/large.yaml"]}}
    apps = [
        application(name, remote | {"repoURL": address}, {"ref": "values"})
        for name, address in (("http", f"http://{server.host}"), ("oci", f"{server.host}/charts"))
    ]
    write(tmp_path, {"apps.yaml": apps, "large.yaml": {"replicas": 3}})
    assert checked(tmp_path, "--download").hangs == {"shop/http": True, "shop/oci": True}
    server.asked.clear()
    assert checked(tmp_path, "--download").hangs == {"shop/http": True, "shop/oci": True}
    assert server.asked == []


def test_kustomizations_and_dependencies_are_fetched_only_on_request_and_not_into_the_tree(tmp_path, server):
    address = f"http://{server.host}"
    inflated = {"name": "web", "repo": address, "version": "1.0.0", "releaseName": "inflated"}
    needs = [{"name": "web", "version": "1.x", "repository": address}]
    files = {
        "plain.yaml": web(),
        "inflated/kustomization.yaml": {"helmCharts": [inflated | {"valuesInline": {"replicas": 3}}]},
        "remote/kustomization.yaml": {"resources": [f"{address}/web.yaml"]},
        "umbrella/Chart.yaml": {"apiVersion": "v2", "name": "umbrella", "version": "1.0.0", "dependencies": needs},
    }
    before = set(write(tmp_path, files).rglob("*"))
    offline = checked(tmp_path)
    assert offline.gaps.keys() == {"inflated", "remote", "umbrella"}
    assert server.asked == []
    names = ("web", "inflated", "fetched", "release-name")
    assert checked(tmp_path, "--download").hangs == {f"default/{name}": True for name in names}
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_no_other_field_reaches_the_network(tmp_path, server, mark):
    address = f"http://{server.host}/web.yaml"
    transformer = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "p"}, "path": address}
    kustomizations = {
        "patch": {"patches": [{"path": address}]},
        "capital": {"Resources": [address]},
        "generator": {"configMapGenerator": [{"name": "a", "files": [f"key={address}"]}]},
        "schema": {"openapi": {"path": address}},
        "inline": {"transformers": [yaml.safe_dump(transformer)]},
        "list": {"transformers": [json.dumps({"apiVersion": "builtin", "kind": "List", "items": [transformer]})]},
        "values": {"helmCharts": [{"name": "web", "valuesFile": address}]},
    }
    files = {f"{name}/kustomization.yaml": fields for name, fields in kustomizations.items()}
    files |= chart() | {"charts/web/values.schema.json": mark + json.dumps({"$ref": address})}
    outcome = checked(write(tmp_path, files))
    assert (outcome.hangs, outcome.gaps.keys()) == ({"default/release-name": False}, kustomizations.keys())
    assert server.asked == []


def test_a_failed_download_is_listed_under_the_release_as_it_is_applied(tmp_path, server):
    objects = [flux_source("HelmRepository", "http", url=f"http://{server.host}/gone"), from_repository("web", "http")]
    files = {"cluster.yaml": kustomization("apps", "apps", targetNamespace="moved"), "apps/all.yaml": objects}
    (gap,) = checked(write(tmp_path, files), "--download").report["notChecked"]
    assert gap["object"] == "HelmRelease/moved/web"
