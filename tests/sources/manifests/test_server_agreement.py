"""podplan refuses what a real API server refuses, and reads what it stores."""

import json
import random
from contextlib import suppress

import pytest

from conformance import builders
from conformance.plane.client import ApiError, collection_path, wait_for
from podplan._kube.objects.kinds import KINDS
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.quantity import milli
from podplan._kube.versions import KubeVersion
from podplan._sources.live.custom_reading import entry_of
from podplan._sources.manifests.conversion import convert
from podplan._sources.manifests.read import read_documents, read_paths
from tests.sources.manifests.mutations import SPECIMENS, disagreement, mutations, specimens
from tests.support.files import read_text

SUFFIXES = ",n,u,m,k,K,M,G,P,Ki,ki,Mi,Gi,Ti,GB,i,e,e3,E3,e-2,e+1,e1.5,m ,mi, Gi"


@pytest.fixture(scope="module")
def plane(module_control_plane):
    plane = module_control_plane(scheduler=False, controllers=False, kubelets=False)
    wait_for(lambda: len(plane.api.items("/apis/scheduling.k8s.io/v1/priorityclasses")) == 2)
    return plane


def test_damaged_objects_are_refused_for_the_same_field_and_what_is_stored_reads(plane):
    version = KubeVersion.parse(plane.version())
    found = {change: why for change, obj in mutations() if (why := disagreement(plane.api, obj, version))}
    assert found == {}

    for specimen in specimens():
        plane.api.create(specimen)
    kinds = ",".join(sorted({specimen["kind"] for specimen in specimens()}))
    listings = [
        plane.kubectl("get", kinds, "-A", "-o", form, "--show-managed-fields").stdout for form in ("json", "yaml")
    ]
    from_json, from_yaml = (read_text(listing) for listing in listings)
    assert from_json.objects == from_yaml.objects
    assert from_json.warnings == from_yaml.warnings == ()
    assert {obj.id for obj in read_paths([SPECIMENS]).objects} <= {obj.id for obj in from_json.objects}
    [pod] = from_json.of(Pod)
    assert pod.spec.topology_spread_constraints[0].label_selector.match_expressions[-1].key == "rev"
    assert read_paths([plane.api.get("/api/v1/pods")]).objects == (pod,)


def test_every_field_that_the_server_knows_is_known(plane):
    """A field that podplan drops must not be taken for a misspelling."""
    for api_version in sorted({kind.api_version for kind in KINDS.values() if not entry_of(kind, ())}):
        root = "apis" if "/" in api_version else "api"
        schemas = plane.api.get(f"/openapi/v3/{root}/{api_version}")["components"]["schemas"]
        for kind in (kind for kind in KINDS.values() if kind.api_version == api_version):
            [schema] = (schema for name, schema in schemas.items() if name.endswith(f".{kind.kind}"))
            raw = _with_every_field(schema, schemas) | {"apiVersion": api_version, "kind": kind.kind}
            assert convert(raw, kind).unknown == []


def _with_every_field(schema, schemas):
    if reference := schema.get("$ref") or schema.get("allOf", [{}])[0].get("$ref"):
        return _with_every_field(schemas[reference.rpartition("/")[2]], schemas)
    if "items" in schema:
        return [_with_every_field(schema["items"], schemas)]
    return {key: _with_every_field(inner, schemas) for key, inner in schema.get("properties", {}).items()} or None


SCALARS = """
    y n Yes NO on Off oN true TRUE tRue ~ null Null nULL 0 -0 +1 007 08 0o17 0x1F 0b101 -0b11 1_000 _1 1e3 1E-3 1.0 1.50
    .5 5. +.5 -.5e1 1e 1e400 1:30 2024-01-02 2024-01-02T03:04:05Z 1.2.3 9223372036854775807 500m 1Gi = 0x 0xZZ 1__0 . +
    'yes' "1" '1e3'
"""
DOCUMENTS = [
    *(f"value: {scalar}" for scalar in SCALARS.split()),
    *(f"value: {tagged}" for tagged in ("!!str 1", "!!int '1'", "!!float 1", "!!binary aGk=", "!custom 1", "! 1")),
    "value: {on: a, 1: b, 0x10: c, 1.5: d, 'no': e}",
    "value: {a: 1, a: 2}",
    "base: &base {a: 1, b: 1}\nvalue: {<<: *base, b: 2}",
    "base: &base {a: 1, b: 1}\nvalue: {b: 2, <<: *base}",
    "one: &one {a: 1}\ntwo: &two {a: 2, b: 2}\nvalue: {<<: [*one, *two]}",
    "one: &same 1\ntwo: &same 2\nvalue: *same",
    "value: {'<<': {a: 1}}",
    "value: >-\n  folded\n  text",
    "value: a\u00a0b",
]


def test_yaml_means_what_it_means_to_kubectl(plane, tmp_path):
    file = tmp_path / "values.yaml"
    header = "apiVersion: example.com/v1\nkind: Probe\nmetadata: {name: probe}"
    file.write_text("".join(f"---\n{header}\n{document}\n" for document in DOCUMENTS), encoding="utf-8")
    printed = plane.kubectl("label", "--local", "-f", str(file), "seen=yes", "-o", "json").stdout
    (tmp_path / "values.json").write_text(printed, encoding="utf-8")
    ours, theirs = (
        {
            text: json.dumps(one.raw.get("value"), sort_keys=True)
            for text, one in zip(DOCUMENTS, read_documents(path), strict=True)
        }
        for path in (file, tmp_path / "values.json")
    )
    assert ours == theirs


def test_quantities_mean_what_they_mean_to_the_server(plane):
    dice = random.Random(0)
    pieces = ["", "", "+", "-", " "], ["", "0", "1", "007", "1536"], ["", "", ".", ".5", ".0001"], SUFFIXES.split(",")
    texts = {"".join(map(dice.choice, pieces)) for _ in range(1000)}
    assert {text for text in texts if _ours(text) != _theirs(plane, text)} == set()


def _ours(text):
    with suppress(ValueError):
        return milli(text) if milli(text) >= 0 else None


def _theirs(plane, text):
    quota = builders.resource("v1", "ResourceQuota", "probe", spec={"hard": {"cpu": text}})
    with suppress(ApiError):
        return milli(plane.api.request("POST", f"{collection_path(quota)}?dryRun=All", quota)["spec"]["hard"]["cpu"])
