"""What is met in a folder and is no manifest, and `--exclude`."""

import codecs
import os
from pathlib import Path

import pytest

from conformance.builders import deployment, resource
from tests.support.cli import invoke
from tests.support.files import to_yaml
from tests.support.repository import DEADLOCK, lay_out, report_of

pytestmark = pytest.mark.usefixtures("empty_repository")
API = to_yaml(deployment("api", 2))
SOPS = "sops:\n  mac: ENC[AES256_GCM,data:x]\n  version: 3.9.0\n"
CHART = "apiVersion: v2\nname: api\nversion: 1.0.0\n"
STRAYS = {
    "tsconfig.json": '{\n  // A comment.\n  "compilerOptions": {"strict": true,},\n}',
    "helmfile.yaml": "releases:\n{{ range .Values.apps }}\n  - name: {{ . }}\n{{ end }}",
    "latin.yaml": "title: caf\xe9".encode("latin-1"),
    "wide.yaml": "title: café".encode("utf-16"),
    "packed.json": b"\x1f\x8b\x08\x00\xff",
    "values.yaml": "kind: Deployment\nreplicas: 2",
    "gitlab-ci.yml": "test:\n  script: !reference [.setup, script]",
    "Taskfile.yml": "tasks:\n  a:\n    cmd: {{.CLI_ARGS}} x",
    "talos.yaml": "version: v1alpha1\nmachine: {}\n---\napiVersion: v1alpha1\nkind: HostnameConfig\nhostname: a",
    "operations.yaml": "- {op: replace, path: /spec/replicas, value: 2}",
    "secret.yaml": to_yaml(resource("v1", "Secret", "key", data={"a": "ENC[AES256_GCM,data:x]"})) + SOPS,
    "sealed.yaml": "apiVersion: ENC[AES256_GCM,data:x]\nkind: ENC[AES256_GCM,data:y]\n" + SOPS,
    "library/Chart.yaml": CHART + "type: library",
    "component/kustomization.yaml": "kind: Component\nresources: [../web.yaml]",
}


@pytest.fixture(autouse=True)
def _web(empty_repository):
    lay_out({"web.yaml": deployment("web")})


def checked(*args):
    return sorted({one["workload"].rpartition("/")[2] for one in report_of(*args, *DEADLOCK)["results"]})


def test_one_line_of_warning_covers_all_that_is_no_manifest():
    lay_out(STRAYS)
    Path("dead.yaml").symlink_to("nowhere")
    Path("loop.yaml").symlink_to("loop.yaml")
    Path("here").symlink_to(".")
    os.mkfifo("pipe.yaml")
    run = invoke("check", ".", *DEADLOCK, "--strict")
    assert run.exit_code == 0, run.stderr
    [line] = run.stderr.splitlines()
    assert line.startswith(f"warning: skipped {len(STRAYS) + 4} paths that are not manifests: ")
    assert checked(".") == ["web"]


@pytest.mark.parametrize("name", ["tsconfig.json", "helmfile.yaml", "latin.yaml", "talos.yaml", "values.yaml"])
def test_a_named_file_is_still_an_error(name):
    lay_out(STRAYS)
    run = invoke("check", ".", name)
    assert (run.exit_code, f"error: {name}" in run.stderr) == (2, True)


BROKEN = API.replace("  replicas", " replicas")


@pytest.mark.parametrize(
    "content",
    [
        BROKEN,
        BROKEN.encode("utf-16"),
        BROKEN.replace("\n", "\r"),
        API.replace(": ", ":\xa0"),
        codecs.BOM_UTF8 + BROKEN.replace("\n", "\r\n").encode(),
        BROKEN.replace("apiVersion: apps/v1\n", ""),
        BROKEN + "# {{ a }}\n",
        API.replace("replicas: 2", "replicas: two"),
        API.replace("apiVersion: apps/v1\n", ""),
        API.replace("Deployment", "Deploymnet"),
        API.replace("  selector:", "  selecter:"),
        API.replace("  replicas: 2\n", "<<<<<<< HEAD\n  replicas: 2\n=======\n  replicas: 3\n>>>>>>> b\n"),
        f"# caf\xe9\n{API}".encode("latin-1"),
        '{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {',
    ],
)
def test_a_broken_manifest_is_still_an_error(content):
    lay_out({"api.yaml": content})
    run = invoke("check", ".")
    assert (run.exit_code, "error: api.yaml:" in run.stderr) == (2, True)


@pytest.mark.parametrize(
    ("files", "subject", "remedy"),
    [
        ({"api.yaml": API.replace("replicas: 2", "replicas: {{ count }}")}, "api.yaml", "render it"),
        ({"api.yaml": API.replace("replicas: 2", "replicas: ${COUNT}")}, "api.yaml", "render it"),
        ({"api.yaml": f"{{% if api %}}\n{API}{{% endif %}}"}, "api.yaml", "render it"),
        ({"api.yaml": API.replace("replicas: 2", "replicas: ENC[x]") + SOPS}, "api.yaml", "decrypt it"),
        (
            {"patches/api.yaml": resource("apps/v1", "Deployment", "api", spec={"replicas": 2})},
            "patches/api.yaml",
            "overlay",
        ),
        ({"c/Chart.yaml": CHART, "c/templates/a.yaml": '{{ required "a host" .Values.host }}'}, "c", "--values"),
        (
            {"c/Chart.yaml": CHART + "dependencies: [{name: db, version: 1.0.0, repository: 'oci://charts.example'}]"},
            "c",
            "--download",
        ),
        ({"k/kustomization.yaml": "resources: ['https://git.example/a/b//c']"}, "k", "--download"),
        ({"k/kustomization.yaml": "namespace: {{ name }}"}, "k", "render it"),
        ({"c/Chart.yaml": CHART.replace("api\n", "{{ name }}\n")}, "c", "render it"),
        ({"k/kustomization.yaml": "secretGenerator: [{name: a, envs: [.env]}]"}, "k", "create it"),
    ],
)
def test_what_may_hold_a_workload_is_listed_with_a_remedy(helm, kustomize, files, subject, remedy):
    lay_out(files)
    [gap] = report_of(".", *DEADLOCK)["notChecked"]
    assert (gap["object"], remedy in gap["why"]) == (subject, True)
    assert invoke("check", subject).exit_code == 2


@pytest.mark.parametrize(
    "files",
    [
        {"c/Chart.yaml": CHART, "c/templates/a.yaml": "{{ if }"},
        {"k/kustomization.yaml": "resources: [absent.yaml]"},
        {"a/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [../a]"},
    ],
)
def test_a_broken_chart_or_kustomization_is_still_an_error(helm, kustomize, files):
    lay_out(files)
    assert invoke("check", ".").exit_code == 2


def test_a_kustomization_with_all_commented_out_stops_nothing(kustomize):
    lay_out({"k/kustomization.yaml": "kind: Kustomization\nresources:\n# - api.yaml\n"})
    assert checked(".") == ["web"]


def test_an_autoscaler_may_scale_to_zero_on_an_external_metric():
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 0, "maxReplicas": 2}
    for metric, status in (("External", 0), ("Resource", 2)):
        autoscaler = resource(
            "autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec | {"metrics": [{"type": metric}]}
        )
        lay_out({"hpa.yaml": autoscaler})
        assert invoke("check", ".").exit_code == status


@pytest.fixture
def tree():
    lay_out({f"k8s/{name}.yaml": deployment(Path(name).name) for name in ("a", "old/b", "shop/old/c", "shop/d")})


@pytest.mark.parametrize(
    ("globs", "left"),
    [
        (["old"], "ad"),
        (["k8s/old"], "acd"),
        (["./old/"], "acd"),
        (["shop/**"], "ab"),
        (["**/old/*.yaml", "d.yaml"], "a"),
        (["*.yaml", "!a.yaml"], "a"),
    ],
)
def test_exclude_follows_the_rules_of_gitignore(tree, globs, left):
    flags = [f"--exclude={glob}" for glob in globs]
    assert checked("k8s", *flags) == checked(Path("k8s").absolute(), *flags) == list(left)


def test_the_configs_globs_start_at_its_folder_and_add_to_the_flags(tree, monkeypatch):
    lay_out({".podplan.yaml": "version: 1\nexclude: [k8s/shop/old, b.yaml]"})
    monkeypatch.chdir("k8s")
    assert checked(".") == ["a", "d"]
    assert checked(".", "a.yaml", "--exclude", Path("a.yaml").absolute()) == ["d"]
