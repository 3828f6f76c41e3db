"""Argo CD's Applications and ApplicationSets."""

import pytest
import yaml

from tests.support.gitops import HERE, application, chart, checked, refused, replicas_patch, resource, web, write

pytestmark = pytest.mark.usefixtures("helm", "kustomize")


def application_set(generators, template, **spec):
    spec |= {"generators": generators, "template": {key: template[key] for key in ("metadata", "spec")}}
    return resource("argoproj.io/v1alpha1", "ApplicationSet", "set", "argocd", spec=spec)


def test_helm_values_apply_in_argos_order(tmp_path):
    def app(name, **helm):
        return application(name, {"path": "charts/web", "helm": helm})

    files = chart() | {
        "charts/web/large.yaml": {"replicas": 3},
        "values/large.yaml": {"replicas": 3},
        "argo/all.yaml": [
            application("detected", {"path": "charts/web"}),
            app("file", valueFiles=["large.yaml", "absent.yaml"], ignoreMissingValueFiles=True),
            app("rooted", valueFiles=["/values/large.yaml"]),
            app("text", valueFiles=["large.yaml"], values="replicas: 2"),
            app("object", values="replicas: 2", valuesObject={"replicas": 3}),
            app("x", releaseName="set", valuesObject={"replicas": 2}, parameters=[{"name": "replicas", "value": "3"}]),
            app("env", parameters=[{"name": "suffix", "value": "-$ARGOCD_APP_NAMESPACE", "forceString": True}]),
            application("ref", {"path": "charts/web", "helm": {"valueFiles": ["$v/values/large.yaml"]}}, {"ref": "v"}),
        ],
    }
    outcome = checked(write(tmp_path, files))
    assert outcome.gaps == {}
    assert outcome.hangs == {
        **{f"shop/{name}": True for name in ("file", "rooted", "object", "set", "ref")},
        **{f"shop/{name}": False for name in ("detected", "text", "env-shop")},
    }


def test_an_app_of_apps_leads_to_kustomize_and_to_folders(tmp_path):
    options = {"namePrefix": "a-", "replicas": [{"name": "web", "count": 3}], "images": ["web=other:2"]}
    folder = {"recurse": True, "include": "{*.yaml,*.yml}", "exclude": "old/*"}
    files = {
        "argo/root.yaml": application("root", {"path": "argo"}, namespace="argocd"),
        "argo/children.yaml": [
            application("scaled", {"path": "built", "kustomize": options}),
            application("patched", {"path": "built", "kustomize": {"namespace": "b", "patches": [replicas_patch(3)]}}),
            application("folder", {"path": "plain", "directory": folder}),
        ],
        "built/kustomization.yaml": {"resources": ["web.yaml"]},
        "built/web.yaml": web(replicas=2),
        "plain/deep/api.yml": web("api", 2),
        "plain/own.yaml": web("own", namespace="own"),
        "plain/old/gone.yaml": web("gone"),
    }
    outcome = checked(write(tmp_path, files))
    assert (outcome.hangs, outcome.gaps) == (
        {"shop/a-web": True, "b/web": True, "shop/api": False, "own/own": True},
        {},
    )


def test_what_cannot_be_rendered_is_listed_and_the_rest_is_checked(tmp_path):
    files = {
        "root.yaml": application("root", {"path": "argo"}),
        "argo/all.yaml": [
            application("plugin", {"path": "plugin", "plugin": {"name": "mine"}}),
            application("jsonnet", {"path": "mixed"}),
            application("other", {"repoURL": "https://git.example/team/other", "path": "mixed"}),
            application("remote", {"repoURL": "https://charts.example", "chart": "web", "targetRevision": "1.0.0"}),
            application_set([{"clusters": {}}], application("{{name}}", {"path": "mixed"})),
        ],
        "plugin/web.yaml": web("input-of-the-plugin"),
        "mixed/more.jsonnet": "{}",
        "mixed/web.yaml": web(),
    }
    outcome = checked(write(tmp_path, files))
    assert outcome.hangs == {"shop/web": True}
    words = {
        "plugin": "plugin",
        "jsonnet": "jsonnet",
        "other": "another Git",
        "remote": "--download",
        "set": "clusters",
    }
    assert outcome.gaps.keys() == words.keys()
    assert all(word in outcome.gaps[name] for name, word in words.items())


def test_each_destination_cluster_is_an_environment(tmp_path):
    apps = [
        application(name, {"path": "charts/web", "helm": helm}, server=f"https://{name}.example")
        for name, replicas in (("east", 3), ("west", 2))
        for helm in [{"releaseName": "web", "valuesObject": {"replicas": replicas}}]
    ]
    verdicts = checked(write(tmp_path, chart() | {"argo/all.yaml": apps})).by_environment
    assert {("east" in environment, hangs) for (environment, _), hangs in verdicts.items()} == {
        (True, True),
        (False, False),
    }


@pytest.mark.parametrize(
    ("go", "name", "path", "size"),
    [
        (False, "{{path.basename}}", "{{ path }}", "{{web.size}}"),
        (True, "{{ .path.basename | upper | normalize }}", '{{ join "/" .path.segments }}', "{{ .web.size }}"),
    ],
)
def test_git_generators(tmp_path, go, name, path, size):
    folders = {"repoURL": HERE, "directories": [{"path": "apps/*"}, {"path": "apps/off", "exclude": True}]}
    helm = {"parameters": [{"name": "replicas", "value": size}]}
    by_file = application_set(
        [{"git": {"repoURL": HERE, "files": [{"path": "teams/**/config.json"}]}}],
        application(name, {"path": "charts/web", "helm": helm}),
        goTemplate=go,
    )
    files = chart() | {
        "argo/folders.yaml": application_set(
            [{"git": folders}], application(name, {"path": path}, namespace=name), goTemplate=go
        ),
        "argo/files.yaml": by_file | {"metadata": {"name": "files"}},
        "apps/one/web.yaml": web(),
        "apps/two/web.yaml": web(replicas=2),
        "apps/off/web.yaml": web(),
        "teams/eu/red/config.json": '{"web": {"size": 3}}',
        "teams/blue/config.json": '{"web": {"size": 2}}',
    }
    outcome = checked(write(tmp_path, files))
    hangs = {name: hangs for name, hangs in outcome.hangs.items() if name != "default/web"}
    assert (hangs, outcome.gaps) == ({"one/web": True, "two/web": False, "shop/red": True, "shop/blue": False}, {})


def test_a_matrix_of_lists_with_a_selector_and_a_template_patch(tmp_path):
    names = {"list": {"elements": [{"name": "a"}, {"name": "b"}, {"name": "c", "skip": "yes"}]}}
    names["selector"] = {"matchExpressions": [{"key": "skip", "operator": "DoesNotExist"}]}
    sizes = {"list": {"elementsYaml": '[{large: {{ eq .name "a" }}}]'}}
    patch = (
        "{{ if .large }}\n" + yaml.safe_dump({"spec": {"source": {"helm": {"values": "replicas: 3"}}}}) + "{{ end }}"
    )
    generated = application_set(
        [{"matrix": {"generators": [names, sizes]}}],
        application("{{ .name }}", {"path": "charts/web"}),
        goTemplate=True,
        templatePatch=patch,
    )
    assert checked(write(tmp_path, chart() | {"set.yaml": generated})).hangs == {"shop/a": True, "shop/b": False}


def test_a_template_that_cannot_be_filled_in_is_listed(tmp_path):
    template = application("{{ slugify .name }}", {"path": "apps"})
    generated = application_set([{"list": {"elements": [{"name": "a"}]}}], template, goTemplate=True)
    assert '"slugify" not defined' in checked(write(tmp_path, {"all.yaml": [generated, web()]})).gaps["set"]


def test_broken_values_are_an_error_at_the_application(tmp_path):
    app = application("web", {"path": "charts/web", "helm": {"values": "replicas: [3"}})
    assert "app.yaml:1: Application/argocd/web: helm.values:1" in refused(write(tmp_path, chart() | {"app.yaml": app}))
