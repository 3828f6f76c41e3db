"""The same manifests, in the forms in which people save, paste and pipe them."""

import json

import pytest
import yaml

from conformance import builders
from podplan._kube.objects.node import Node
from podplan._kube.objects.workloads import Deployment
from podplan._sources.manifests.decoding import decode
from podplan._sources.manifests.encoding import encode
from podplan._sources.manifests.inventory import Inventory
from podplan._sources.manifests.read import read_paths
from tests.sources.manifests.mutations import SPECIMENS
from tests.support.files import read_text

DRY_RUN = "NAME: web\nLAST DEPLOYED: Mon Jan  1 12:00:00 2024\nSTATUS: pending-install\nHOOKS:\nMANIFEST:\n---\n"
NOTES = "NOTES:\n1. Get the URL: run\n\tkubectl get svc: {{ x }}\n---\nThanks!\n"
WARNINGS = "WARNING: Kubernetes configuration file is group-readable. Location: /x\ncoalesce.go:286: warning: a: b\n"
DOWNLOADS = """\
Hang tight while we grab the latest from your chart repositories...
...Successfully got an update from the "shop" chart repository
Update Complete. ⎈Happy Helming!⎈
Saving 2 charts
Downloading cache from repo https://charts.example
Dependency db did not declare a repository. Assuming it exists in the charts directory
Deleting outdated charts
"""


def as_list(text):
    return {"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(text)]}


FORMS = {
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "joined files with marks": lambda text: f"# one\n---\n\ufeff{text}",
    "CR alone": lambda text: f"---\n{text}".replace("\n", "\r"),
    "directive and end marker": lambda text: f"%YAML 1.2\n---\n{text}...\n",
    "empty documents": lambda text: f"---\n---\n# nothing\n--- # web\n{text}---",
    "indented": lambda text: "".join(f"    {line}\n" for line in text.splitlines()),
    "code fence": lambda text: f"```yaml\n{text}```\n",
    "Helm's dry run": lambda text: DRY_RUN + text + NOTES,
    "Helm's warnings": lambda text: f"{WARNINGS}---\n{text}{WARNINGS}",
    "Helm's dependency update": lambda text: f"{DOWNLOADS}---\n{text}",
    "nulls": lambda text: text + "      affinity:\n      tolerations: null\n      schedulerName: ''\nstatus: ~\n",
    "whole float": lambda text: text.replace("replicas: 3", "replicas: 3.0"),
    "anchors": lambda text: text.replace("matchLabels:", "matchLabels: &l").replace(
        "        app: web", "        <<: *l"
    ),
    "other languages in comments": lambda text: f"# 説明\u00a0é 😀\n{text}",
    "JSON": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    "JSON List": lambda text: json.dumps(as_list(text), indent=2),
    "JSON array": lambda text: json.dumps([yaml.safe_load(text)], indent=2),
    "flow style": lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True, width=20),
    "YAML List": lambda text: yaml.safe_dump(as_list(text)),
    "List in a List": lambda text: yaml.safe_dump(as_list(yaml.safe_dump(as_list(text)))),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_object_and_the_right_line(read, web, form):
    content = form(web)
    inventory = read(content)
    assert (inventory.objects, inventory.warnings) == (read_text(web).objects, ())
    source = inventory.source(inventory.objects[0])
    line, excerpt = source.excerpt(("spec", "template", "spec", "topologySpreadConstraints", 0, "maxSkew"))
    assert excerpt == (source.text.splitlines()[line - 1],)
    assert "maxSkew" in excerpt[0]
    assert source.encode(source.text) == (content if isinstance(content, bytes) else content.encode())


def test_a_source_finds_fields_and_their_nearest_neighbours(read, web):
    inventory = read(f"# about\n{web}\n\n# the end\n")
    source = inventory.source(inventory.objects[0])
    assert (source.file, source.line, source.editable) == ("app.yaml", 2, True)
    assert source.locate(("spec", "strategy", "type")) == 6
    assert source.excerpt(("spec", "template", "spec", "topologySpreadConstraints")) == (
        22,
        tuple(web.splitlines()[20:]),
    )


def test_minified_json_shows_the_field_alone(read, web):
    inventory = read(json.dumps(as_list(web)))
    assert inventory.source(inventory.objects[0]).excerpt(("spec", "replicas")) == (1, ('"replicas": 3',))


def test_the_digest_follows_the_whole_template_and_nothing_else(read, web):
    def digest(text):
        inventory = read(text)
        return inventory.source(inventory.objects[0]).template_digest

    assert digest(web) == digest(web.replace("replicas: 3", "replicas: 4")) == digest(FORMS["YAML List"](web))
    assert digest(web) != digest(web.replace("image: web:1", "image: web:1\n          args: [--fast]"))


def test_repeated_keys_unknown_fields_and_a_missing_image_are_warnings(read, web):
    text = web.replace("replicas: 3", "replicas: 3\n  replicas: 5\n  affinity: {}").replace(
        "topologySpreadConstraints", "topologySpreadConstraint"
    )
    inventory = read(text.replace("          image: web:1\n", ""))
    assert inventory.objects[0].spec.replicas == 5
    assert [warning.partition(": ")[0] for warning in inventory.warnings] == [f"app.yaml:{n}" for n in (7, 18, 8, 22)]
    assert [(one.field, one.suggestion) for one in inventory.source(inventory.objects[0]).unknown_fields] == [
        ("spec.affinity", "spec.template.spec.affinity"),
        ("spec.template.spec.topologySpreadConstraint", "topologySpreadConstraints"),
    ]


def test_defaults():
    job = builders.job("once") | {"metadata": {"generateName": "migrate-"}}
    node = builders.resource("v1", "Node", "one", "ignored", status={"capacity": {"cpu": 4}})
    inventory = read_paths([job, job, builders.deployment("web"), node], namespace="team")
    ids = ["Job/team/migrate-00001", "Job/team/migrate-00002", "Deployment/default/web", "Node//one"]
    assert [obj.id for obj in inventory.objects] == ids
    assert inventory.of(Node)[0].status.allocatable == {"cpu": 4}


def test_an_update_keeps_its_own_source(read, web):
    inventory = read(f"{web}---\n{web}")
    assert [inventory.source(obj).line for obj in inventory.of(Deployment)] == [1, 26]


def test_json_values_may_follow_each_other(read):
    assert len(read("\n".join(map(json.dumps, builders.nodes(3)))).of(Node)) == 3


def test_what_is_not_modelled_is_listed_and_the_rest_is_skipped(read):
    template = {"spec": builders.pod_spec()}
    objects = [
        builders.resource("apps.kruise.io/v1alpha1", "CloneSet", "canary", spec={"template": template}),
        builders.resource("apps.kruise.io/v1beta1", "StatefulSet", "db", spec={"replicas": 3}),
        builders.resource("keda.k8s.io/v1alpha1", "ScaledObject", "web", "team", spec={}),
        builders.deployment("gpu", resourceClaims=[{"name": "card", "resourceClaimName": "card"}]),
        builders.resource("v1", "ConfigMap", "settings", data={"affinity": "x"}),
        builders.resource("cert-manager.io/v1", "Certificate", "tls", spec={"secretName": "tls"}),
        builders.resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a.b.c", spec={"affinity": {"a": 1}}),
    ]
    inventory = read(yaml.safe_dump_all(objects))
    listed = ["CloneSet/default/canary", "StatefulSet/default/db", "ScaledObject/team/web", "Deployment/default/gpu"]
    assert [entry.object for entry in inventory.not_checked] == listed
    assert sorted(source.raw["kind"] for source in inventory.others) == sorted(
        obj["kind"] for obj in objects if obj["kind"] != "Deployment"
    )
    assert [entry.object for entry in Inventory.from_objects(inventory.objects, "live").not_checked] == listed[-1:]


def test_encoding_is_the_inverse_of_decoding():
    objects = read_paths([SPECIMENS]).objects
    assert tuple(decode(encode(obj)) for obj in objects) == objects


def test_public_manifests_read_without_a_warning(shared):
    files = [*(shared / "real").rglob("*.yaml"), *(shared / "cases").glob("*.yaml")]
    inventory = read_paths(files)
    assert inventory.warnings == ()
    assert {inventory.source(obj).file for obj in inventory.objects} == set(map(str, files))
