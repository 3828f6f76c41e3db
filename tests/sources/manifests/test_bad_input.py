"""Each mistake is named, with its line and field."""

import json

import pytest

from conformance import builders
from podplan._errors import InputError
from podplan._kube.apiserver.admission.admit import Admission, Refused
from podplan._kube.versions import KubeVersion
from podplan._sources.manifests.limits import MAX_NODES, MAX_PROBLEMS, MAX_YAML_BYTES
from podplan._sources.manifests.read import read_paths

POD = "spec.template.spec"
SKEW = f"{POD}.topologySpreadConstraints[0].maxSkew"

MISTAKES = {
    "zero skew": ("maxSkew: 1", "maxSkew: 0", 22, SKEW, "must be greater than zero"),
    "quoted number": ("maxSkew: 1", 'maxSkew: "1"', 22, SKEW, "remove the quotes"),
    "bad quantity": ("500m", "512MB", 20, f"{POD}.containers[0].resources.requests.cpu", "'512MB' is not a quantity"),
    "number for text": ("name: web", "name: 123", 4, "metadata.name", "put it in quotes"),
    "boolean for text": (
        "        app: web",
        "        app: no",
        13,
        "spec.template.metadata.labels.app",
        "boolean false",
    ),
    "missing dash": ("- maxSkew", "  maxSkew", 21, f"{POD}.topologySpreadConstraints", "start each item with a dash"),
    "too large": ("replicas: 3", "replicas: 4294967296", 6, "spec.replicas", "32 bits"),
    "too many replicas": ("replicas: 3", "replicas: 150001", 6, "spec.replicas", "more than 150,000"),
    "variable": ("replicas: 3", "replicas: ${COUNT}", 6, "spec.replicas", "never substituted"),
    "template as value": ("replicas: 3", "replicas: {{ .Values.count }}", 6, None, "unrendered"),
    "template in text": ("name: web", "name: web-{{ .Release.Name }}", 4, "metadata.name", "unrendered"),
    "template as line": ("  replicas: 3", "  {{- if .Values.fixed }}\n  replicas: 3", 6, None, "unrendered"),
    "tab": ("  replicas", "\treplicas", 6, None, "tab"),
    "non-breaking indent": ("  name: web", "\u00a0\u00a0name: web", 4, None, "U+00A0"),
    "non-breaking space": ("replicas: 3", "replicas:\u00a03", 6, None, "U+00A0"),
    "zero-width space": ("maxSkew", "maxSkew\u200b", 22, None, "U+200B"),
    "one space too many": ("          image", "           image", 17, None, "check the indentation"),
    "open quote": ("image: web:1", 'image: "web:1', 17, None, "quoted scalar"),
    "control character": ("web:1", "web:\x01", 17, None, "U+0001"),
    "merge conflict": ("  replicas: 3", "<<<<<<< HEAD\n  replicas: 3\n=======\n>>>>>>> b", 6, None, "merge conflict"),
    "missing anchor": ("replicas: 3", "replicas: *count", 6, None, "no complete anchor"),
    "infinity": ("replicas: 3", "replicas: .inf", 6, None, "not a finite number"),
    "removed version": ("apps/v1", "extensions/v1beta1", 1, "apiVersion", "removed in Kubernetes 1.16; use apps/v1"),
    "wrong group": ("apps/v1", "v1", 1, "apiVersion", "use apps/v1"),
    "misspelt kind": ("Deployment", "deploymnet", 2, "kind", "did you mean Deployment?"),
    "look-alike kind": ("Deployment", "\uff24\uff45\uff50", 2, "kind", "has no kind '\\uff24"),
    "no kind": ("kind: Deployment\n", "", 1, "kind", "Required value"),
}


@pytest.mark.parametrize(("old", "new", "line", "field", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_one_mistake_gives_one_problem(problems, web, old, new, line, field, cause):
    [problem] = problems(web.replace(old, new))
    assert (problem.file, problem.line, problem.field) == ("app.yaml", line, field)
    assert cause in problem.cause


def test_all_problems_come_at_once(tmp_path, web):
    first, second = tmp_path / "first.yaml", tmp_path / "second.yaml"
    first.write_text(web.replace("maxSkew: 1", "maxSkew: 0").replace("500m", "much") + "---\na: [\n---\n" + web[20:])
    second.write_text("# nothing yet\n")
    with pytest.raises(InputError) as caught:
        read_paths([first, tmp_path / "absent.yaml", second])
    assert [(problem.file.rpartition("/")[2], problem.line) for problem in caught.value.problems] == [
        *(("first.yaml", line) for line in (20, 22, 26, 28)),
        ("absent.yaml", None),
        ("second.yaml", None),
    ]


def test_lost_indentation_is_refused_and_the_stray_fields_are_named(problems, web):
    flat = "\n".join(line.strip() for line in web.splitlines())
    [problem] = problems(flat)
    assert (problem.line, "indentation" in problem.cause) == (4, True)
    slipped = web.replace("    spec:\n      containers", "    spec:\n    containers")
    assert "did you mean spec.template.spec.containers?" in str(problems(slipped.partition("      topology")[0]))


def test_a_missing_separator_is_not_allowed_to_lose_an_object(problems, web):
    [problem] = problems(web + web)
    assert (problem.line, "---" in problem.cause) == (25, True)


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (b"", None, "empty"),
        (b"---\n# comment\n---\n", None, "empty"),
        (b"a: 1\nb: caf\xe9\n", 2, "save the file as UTF-8"),
        (b"just some words", 1, "expected a Kubernetes object"),
        (b'{"kind": "Pod",\n "metadata": {"name" "x"}}', 2, "not valid JSON"),
        (b'{"apiVersion": "v1", "kind": "List", "items": 3}', 1, "needs a list"),
        (b"[" * 100_000, 1, "more than 100 levels"),
        (b'{"a":' * 100_000, 1, "more than 100 levels"),
        (b'{"a":' * 200 + b"1" + b"}" * 200, 1, "more than 100 levels"),
        (b"a: &a [*a]", 1, "no complete anchor"),
        (b"\x1f\x8b\x08", None, "give a snapshot as --cluster"),
        (b"Error: INSTALLATION FAILED: no chart", 1, "error of the command that was to make it: INSTALLATION FAILED"),
        (b'// comment\n{\n "kind": "Pod"}', 1, "not valid JSON"),
    ],
    ids=range(13),
)
def test_what_is_no_manifest(problems, content, line, cause):
    [problem] = problems(content)
    assert (problem.line, cause in problem.cause) == (line, True)


def test_aliases_cannot_multiply_or_nest_without_end(problems):
    wide = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    deep = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
    assert "aliases expand to more than 1,000,000" in problems(wide)[0].cause
    assert "more than 100 levels" in problems(deep)[0].cause


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(MAX_YAML_BYTES + 1)
    with pytest.raises(InputError, match="larger than 256 MiB"):
        read_paths([file.name])


def test_an_autoscaler_is_limited_but_for_the_maximum_of_a_stored_one(read, problems):
    autoscaler = """\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 2147483647
"""
    [problem] = problems(autoscaler)
    assert (problem.line, problem.field, "more than 150,000" in problem.cause) == (6, "spec.maxReplicas", True)
    stored = autoscaler.replace("{name: web}", "{name: web, uid: a1}")
    assert read(stored).objects[0].spec.max_replicas == 2147483647
    [problem] = problems(f"{stored}  minReplicas: 150001\n")
    assert (problem.line, problem.field, "more than 150,000" in problem.cause) == (7, "spec.minReplicas", True)


def test_too_many_nodes_are_refused(problems):
    nodes = [{"metadata": {"name": f"node-{index}", "uid": "x" * 36}} for index in range(MAX_NODES + 1)]
    [problem] = problems(json.dumps({"apiVersion": "v1", "kind": "NodeList", "items": nodes}))
    assert "more than 20,000 nodes" in problem.cause


def test_reading_stops_after_a_thousand_problems(problems):
    assert len(problems("---\nkind: Pod\n" * 5000)) == MAX_PROBLEMS + 1


def test_rules_follow_the_version(read, problems, web):
    keyed = web + "          labelSelector: {matchLabels: {app: web}}\n          matchLabelKeys: [app]\n"
    assert read(keyed, version=KubeVersion.parse("1.34")).objects
    [problem] = problems(keyed, version=KubeVersion.parse("1.33"))
    assert problem.field.endswith("matchLabelKeys[0]")


def test_a_stored_object_is_spared_only_the_rules_that_a_server_waives(read, problems, web):
    stored = web.replace("name: web", "name: web\n  uid: a1").replace("app: web", "app: not valid")
    assert read(stored.replace("cpu: 500m", "cpu: 500m\n            limits: {cpu: 1m}")).objects
    assert problems(stored.replace("maxSkew: 1", "maxSkew: 0"))[0].field == SKEW


def test_a_limit_range_can_make_a_pod_valid():
    pod = builders.pod(
        "web", containers=[{"name": "a", "image": "a", "resources": {"limits": {"hugepages-2Mi": "2Mi"}}}]
    )
    limits = builders.resource("v1", "LimitRange", "usual", spec={"limits": [{"type": "Container", "max": {"cpu": 1}}]})
    with pytest.raises(InputError, match="HugePages require cpu or memory"):
        read_paths([pod])
    objects = read_paths([pod, limits]).objects
    admitted = Admission(objects, KubeVersion.default(), assume_missing=False).admit(objects[0])
    assert admitted.spec.containers[0].resources.requests == {"cpu": 1, "hugepages-2Mi": "2Mi"}


def test_recorded_refusals(shared):
    for case in map(json.loads, (shared / "truth" / "invalid.jsonl").read_text().splitlines()):
        with pytest.raises((InputError, Refused)) as caught:
            Admission([], KubeVersion.default(), assume_missing=False).admit(*read_paths([case["object"]]).objects)
        if isinstance(caught.value, Refused):
            assert caught.value.message == case["rejected"]
        elif " is invalid: " in case["rejected"]:
            assert any(f"{problem.field}: " in case["rejected"] for problem in caught.value.problems), case["name"]
