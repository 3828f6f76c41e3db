"""The base, as it comes from Git."""

import shutil
from pathlib import Path

import pytest

from conformance import builders as b
from tests.analyses.plan.helpers import Planned, planned, refusal
from tests.support.git import change, commit, git
from tests.support.gitops import chart

SCALED = {"web": ["replicas 1 → 2"]}


def web(replicas=1):
    return b.deployment("web", replicas)


def files_in(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def test_nothing_in_the_repository_is_touched_and_no_copy_is_left(repository):
    commit({"web.yaml": web(), "db.yaml": b.deployment("db")})
    change({"web.yaml": web(3)})
    git("add", "web.yaml")
    change({"web.yaml": web(2), "db.yaml": b.deployment("db")})
    before = files_in(repository)
    assert Planned().details == SCALED
    assert files_in(repository) == before
    assert not list((repository.parent / "scratch").iterdir())


@pytest.mark.parametrize(
    ("folder", "path"), [("k8s", "."), ("docs", "../k8s"), (".", "{}/k8s"), ("..", "repository/k8s"), ("new", None)]
)
def test_paths_mean_the_same_from_any_folder(repository, monkeypatch, folder, path):
    commit({"k8s/web.yaml": web(), "docs/a.md": "", ".podplan.yaml": "version: 1\npaths: [k8s]\n"})
    change({"k8s/web.yaml": web(2), "new/a.md": ""})
    monkeypatch.chdir(folder)
    plan = Planned(*([path.format(repository)] if path else []))
    assert plan.details == SCALED
    assert "scratch" not in plan.text


def test_links_and_ignored_exports_are_part_of_the_base():
    Path("k8s").mkdir()
    Path("k8s/web.yaml").symlink_to(Path("shared/web.yaml").absolute())
    plan = planned(
        {"shared/web.yaml": web(), ".gitattributes": "shared export-ignore\n"}, {"shared/web.yaml": web(2)}, "k8s"
    )
    assert plan.details == SCALED


def test_a_link_stays_a_file_where_git_makes_no_links(monkeypatch):
    Path("notes").symlink_to("elsewhere")
    commit({"web.yaml": web()})
    git("config", "core.symlinks", "false")
    Path("notes").unlink()
    git("checkout", "notes")
    change({"web.yaml": web(2)})
    monkeypatch.delattr("os.symlink")
    assert Planned().details == SCALED


def test_a_large_repository_keeps_all_that_reading_comes_to(monkeypatch, helm, kustomize):
    generator = {"name": "settings", "files": ["../settings/app.conf"]}
    files = {f"src/{number}.go": "" for number in range(1_001)} | chart(replicas=3)
    files |= {"k8s/kustomization.yaml": {"resources": ["db"], "configMapGenerator": [generator]}}
    files |= {"k8s/db": b.deployment("db"), "settings/app.conf": "", "text/values": {"replicas": 1}}
    files |= {"shared/job": b.job("job"), "charts/web/values.yaml": {"suffix": "-a"}}
    change(files)
    Path("charts/web/templates/job.yaml").symlink_to("../../../shared/job")
    commit({})
    change({"k8s/db": b.deployment("db", 2)})
    copied, copy = [], shutil.copyfile
    monkeypatch.setattr(shutil, "copyfile", lambda *paths: copied.append(copy(*paths)))
    assert Planned("-f", "text/values").details == {"db": SCALED["web"]}
    assert 0 < len(copied) < 20


def test_no_filter_is_run():
    commit({"web.yaml": web(), ".gitattributes": "*.yaml filter=mark\n"})
    git("config", "filter.mark.smudge", f"touch {Path('ran').absolute()}; cat")
    change({"web.yaml": web(2)})
    assert Planned().details == SCALED
    assert not Path("ran").exists()


def test_a_submodule_is_read_at_the_bases_commit(monkeypatch):
    git("init", "--quiet", "apps")
    with monkeypatch.context() as inside:
        inside.chdir("apps")
        commit({"web.yaml": web()})
    commit({})
    with monkeypatch.context() as inside:
        inside.chdir("apps")
        commit({"web.yaml": web(2)})
    assert Planned().details == SCALED


def test_ignored_dependencies_are_on_both_sides(helm):
    def umbrella(version):
        dependencies = [{"name": "web", "version": version, "repository": "https://charts.example"}]
        return {"app/Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": dependencies}}

    files = umbrella("1.0.0") | chart("app/charts/web", replicas=1) | {".gitignore": "charts/\n"}
    assert planned(files, {"app/values.yaml": {"web": {"replicas": 2}}}).details == {"release-name": SCALED["web"]}
    change({"app/values.yaml": None} | umbrella("1.1.0") | chart("app/charts/web", "1.1.0", replicas=3))
    assert [(one["object"], one["status"]) for one in Planned().json["notChecked"]] == [("app", "new")]


def test_a_path_may_be_new_or_gone():
    commit({"old/db.yaml": b.deployment("db")})
    shutil.rmtree("old")
    change({"new/web.yaml": web()})
    assert Planned("new").changes == {"web": "add"}
    assert Planned("old").changes == {"db": "remove"}
    assert Planned("old", "new").changes == {"db": "remove", "web": "add"}
    assert "no such file" in refusal("--base=HEAD", "never")


def test_a_change_can_repair_a_base_that_does_not_load(repository):
    plan = planned({"web.yaml": web(-1), "db.yaml": b.deployment("db")}, {"web.yaml": web()}, repository)
    assert (plan.status, plan.changes) == (0, {"web": "add"})
    assert f"does not load at the base counts as added: {repository}/web.yaml" in plan.assumed
    assert "warning: at the base: " in plan.text
    assert "scratch" not in plan.text


def test_a_broken_change_is_an_error():
    commit({"web.yaml": web()})
    change({"web.yaml": web(-1)})
    assert "web.yaml:" in refusal("--base=HEAD")


def test_three_dots_mean_the_merge_base():
    commit({"web.yaml": web()})
    git("branch", "topic")
    commit({"db.yaml": b.deployment("db")})
    git("checkout", "--quiet", "topic")
    commit({"web.yaml": web(2)})
    assert Planned(base="main...").changes == {"web": "change"}
    plan = Planned(base="main")
    assert plan.changes == {"web": "change", "db": "remove"}
    assert "--base main... omits them" in plan.assumed


def test_a_base_that_cannot_be_found_is_explained(repository, monkeypatch):
    change({"web.yaml": web()})
    assert "has no commit yet" in refusal("--base=HEAD")
    commit({})
    commit({"main/a.md": ""})
    assert "'mian' is neither a path nor a revision" in refusal("--base=mian")
    assert "neither a path nor a revision" in refusal("--base=--output=made")
    assert "write ./main or main^0" in refusal("--base=main")
    assert "give the base as a path" in refusal("--base=HEAD", "-", stdin="")
    assert "cannot be a pipe" in refusal("--base=HEAD", "--cluster=-", "web.yaml", stdin="")
    git("clone", "--quiet", "--depth=1", repository.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert "shallow clone; fetch it" in refusal("--base=HEAD~1")
    shutil.rmtree(".git")
    assert "there is no Git repository" in refusal("--base=HEAD")


def test_a_partial_clone_fetches_nothing(repository, monkeypatch):
    commit({"web.yaml": web()})
    commit({"web.yaml": web(2)})
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "--quiet", "--filter=blob:none", repository.as_uri(), "../partial")
    monkeypatch.chdir("../partial")
    assert "partial clone" in refusal("--base=HEAD~1")
    git("diff", "HEAD~1")
    assert Planned(base="HEAD~1").details == SCALED
