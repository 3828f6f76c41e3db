"""`--write` changes only the lines concerned."""

import errno
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from conformance.builders import deployment, disruption_budget, nodes, rolling, spread
from podplan._analyses.fix.edit import changed
from podplan._analyses.fix.writing.splice import spliced
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.read import read_paths
from tests.analyses.fix.helpers import plan_of, quota, repelling
from tests.analyses.fix.layouts import Layout
from tests.support.cli import invoke
from tests.support.files import to_yaml
from tests.support.programs import missing

POD = ("spec", "template", "spec")
SPREADS = (*POD, "topologySpreadConstraints")
REPULSION = (*POD, "affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
EDITS = [
    (("spec", "strategy", "rollingUpdate", "maxUnavailable"), 1),
    (("spec", "strategy", "rollingUpdate"), None),
    (("spec", "strategy", "type"), None),
    ((*SPREADS, 0, "matchLabelKeys"), ["pod-template-hash"]),
    ((*SPREADS, 0, "labelSelector", "matchLabels", "tier"), "no"),
    ((*SPREADS, 0, "whenUnsatisfiable"), "ScheduleAnyway"),
    ((*SPREADS, 1, "minDomains"), None),
    ((*SPREADS, 2), spread("web", "example.com/rack")),
    ((*SPREADS, 0), None),
    ((*REPULSION, 0, "matchLabelKeys"), ["pod-template-hash"]),
    ((*POD, "affinity"), None),
    ((*POD, "tolerations"), [{"operator": "Exists"}]),
]
DEADLOCK = ("--only", "rollout-deadlock", "--cluster", "nodes=3")


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def sources(path):
    inventory = read_paths([path])
    return [inventory.source(obj) for obj in inventory.objects]


def assert_only_touched(source, path, text):
    """Each other line is there still, in order. In a bracketed list, the comma after one may come or go."""
    first, lines = source.excerpt(path)
    concerned = range(first, first + len(lines)) if value_at(source.raw, path) is not None or len(lines) == 1 else ()
    remaining = iter(text.splitlines(keepends=True))
    changed_commas = 0
    old = source.text.splitlines(keepends=True)
    new = set(text.splitlines(keepends=True))
    for number, line in enumerate(old, 1):
        if number in concerned or (number + 1 in concerned and line.split("#")[0].strip() == "-"):
            continue
        if number == len(old) or (number + 1 in concerned and concerned[-1] == len(old)):
            assert any(one.rstrip("\r\n") == line.rstrip("\r\n") for one in remaining), line
        else:
            assert any(one.replace(",", "") == line.replace(",", "") for one in remaining), line
            changed_commas += line not in new
    assert changed_commas <= 1


@pytest.mark.parametrize("seed", range(12))
def test_any_edit_leaves_every_other_line_as_it_is(tmp_path, seed):
    rng = random.Random(seed)
    web = repelling(
        strategy=rolling(1, 0),
        topologySpreadConstraints=[spread("web"), spread("web", "example.com/row", minDomains=2)],
    )
    for path, value in EDITS * 2:
        objects = shuffled([deployment("before"), web, deployment("after")][: rng.choice([2, 3])], rng)
        file = tmp_path / "app.yaml"
        file.write_bytes(Layout(rng).file(objects))
        source = sources(file)[1]
        objects[1] = changed(source.raw, path, value)
        text = spliced([(source, objects[1])])
        assert_only_touched(source, path, text)
        file.write_bytes(source.encode(text))
        assert [one.raw for one in sources(file)] == objects


@pytest.mark.parametrize("seed", range(16))
def test_write_changes_one_value_and_a_second_run_nothing(tmp_path, seed):
    rng = random.Random(seed)
    layout, file = Layout(rng), tmp_path / "app.yaml"
    before = layout.file(shuffled([deployment("api"), repelling(strategy=rolling(1, 0)), deployment("db")], rng))
    file.write_bytes(before)
    assert invoke("fix", file, "--write", *DEADLOCK).exit_code == 0
    after = file.read_bytes()
    assert [(old, new) for old, new in zip(before, after, strict=True) if old != new] == [(ord("0"), ord("1"))]
    assert plan_of(file, "--write", *DEADLOCK)["written"] == []
    assert file.read_bytes() == after


@pytest.mark.parametrize("tool", [("git", "apply"), ("patch", "-p1", "--binary")], ids=["git", "patch"])
@pytest.mark.parametrize("seed", range(4))
def test_the_output_applies_as_write_does(tmp_path, monkeypatch, tool, seed):
    if not shutil.which(tool[0]):
        missing(f"needs {tool[0]}")
    monkeypatch.chdir(tmp_path)
    layout = Layout(random.Random(seed))
    layout.mark, layout.encoding = [b"", b"\xef\xbb\xbf"][seed % 2], "utf-8"
    files = {tmp_path / "my app.yaml": [repelling()], tmp_path / "pdb.yaml": [disruption_budget("web", minAvailable=3)]}
    before = {file: layout.file(objects) for file, objects in files.items()}
    results = []
    for apply in (True, False):
        for file, data in before.items():
            file.write_bytes(data)
        done = invoke("fix", ".", "--only", "drain-blocked", *DEADLOCK, *(() if apply else ("--write",)))
        if apply:
            subprocess.run(tool, input=done.stdout_bytes, check=True, capture_output=True)
        results.append({file: file.read_bytes() for file in files})
    assert results[0] == results[1]
    assert all(results[0][file] != before[file] for file in files)


def with_strategy(lines):
    return to_yaml(repelling()).replace("  replicas: 3\n", f"  replicas: 3\n{lines}")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("  strategy: {}  # none\n", "  strategy:  # none\n    rollingUpdate:\n      maxUnavailable: 1\n"),
        ("  strategy:\n", "  strategy:\n    rollingUpdate:\n      maxUnavailable: 1\n"),
        (
            "  strategy: {type: RollingUpdate}\n",
            "  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}\n",
        ),
        (
            "  strategy:\n    type: >-\n      RollingUpdate\n\n",
            "  strategy:\n    type: >-\n      RollingUpdate\n    rollingUpdate:\n      maxUnavailable: 1\n\n",
        ),
        (
            "  minReadySeconds: &none 0\n  strategy:\n    rollingUpdate: {maxUnavailable: *none}\n",
            "  minReadySeconds: &none 0\n  strategy:\n    rollingUpdate: {maxUnavailable: 1}\n",
        ),
        (
            "  strategy:\n    <<: {rollingUpdate: {maxSurge: 2}}\n",
            "  strategy:\n    <<: {rollingUpdate: {maxSurge: 2}}\n"
            "    rollingUpdate:\n      maxSurge: 2\n      maxUnavailable: 1\n",
        ),
    ],
    ids=["empty map", "null", "flow", "block scalar", "alias", "merge key"],
)
def test_unusual_yaml_is_edited_in_place(tmp_path, before, after):
    file = tmp_path / "app.yaml"
    file.write_text(with_strategy(before))
    invoke("fix", file, "--write", *DEADLOCK)
    assert file.read_text() == with_strategy(after)


def test_a_value_that_an_alias_shares_is_left_to_the_user(tmp_path):
    file = tmp_path / "app.yaml"
    file.write_text(
        text := with_strategy("  strategy:\n    rollingUpdate: {maxUnavailable: &none 0}\n  minReadySeconds: *none\n")
    )
    done = invoke("fix", file, "--write", *DEADLOCK)
    assert (done.exit_code, file.read_text()) == (1, text)
    assert "by hand" in done.stdout


def test_an_error_is_left_if_a_later_fix_keeps_its_own_out_of_the_file(tmp_path):
    constraint = spread("web", matchLabelKeys=["pod-template-hash"])
    web = deployment("web", 3, topologySpreadConstraints=[constraint]) | {"x-shared": constraint}
    file = tmp_path / "app.yaml"
    file.write_text(text := yaml.safe_dump_all([*nodes(3), quota(3), web]))
    done = invoke("fix", file, "--write")
    assert "fixed[rollout-deadlock]" in done.stdout
    assert (done.exit_code, file.read_text()) == (1, text)


def test_a_file_that_changed_meanwhile_is_not_overwritten(tmp_path, monkeypatch):
    file = tmp_path / "app.yaml"
    file.write_text(to_yaml(nodes(3), repelling()))

    def change_the_file(report, loaded, configured):
        file.write_text("# newer\n")
        return report

    monkeypatch.setattr("podplan._reports.gate.waivers.apply_waivers", change_the_file)
    done = invoke("fix", file, "--write", "--only", "rollout-deadlock")
    assert (done.exit_code, file.read_text()) == (2, "# newer\n")
    assert "has changed since it was read" in done.stderr


def test_a_link_and_the_mode_are_kept(tmp_path):
    file, link = tmp_path / "app.yaml", tmp_path / "link.yaml"
    file.write_text(to_yaml(repelling()))
    file.chmod(0o640)
    link.symlink_to(file)
    invoke("fix", link, "--write", *DEADLOCK)
    assert (link.is_symlink(), file.stat().st_mode & 0o777) == (True, 0o640)
    assert "strategy" in yaml.safe_load(file.read_text())["spec"]


def test_a_read_only_file_is_refused_before_any_other_is_written(tmp_path):
    texts = {"a.yaml": to_yaml(repelling()), "b.yaml": to_yaml(disruption_budget("web", minAvailable=3))}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "b.yaml").chmod(0o444)
    done = invoke("fix", tmp_path, "--write", "--only", "drain-blocked", *DEADLOCK)
    assert (done.exit_code, {name: (tmp_path / name).read_text() for name in texts}) == (2, texts)
    assert "b.yaml: is read-only" in done.stderr


def written_with_a_fault(folder, monkeypatch, owner, name, fault, failing_calls):
    """The result of fixing two files while some calls of a function fail, and the names of the files that differ."""
    texts = {"a.yaml": to_yaml(repelling()), "b.yaml": to_yaml(disruption_budget("web", minAvailable=3))}
    for file, text in texts.items():
        (folder / file).write_text(text)
    function, calls = getattr(owner, name), []

    def failing(*args):
        calls.append(args)
        if len(calls) in failing_calls:
            raise fault
        return function(*args)

    monkeypatch.setattr(owner, name, failing)
    done = invoke("fix", folder, "--write", "--only", "drain-blocked", *DEADLOCK)
    return done, [file.name for file in folder.iterdir() if file.read_text() != texts.get(file.name)]


@pytest.mark.parametrize(
    ("owner", "name", "fault", "calls", "status"),
    [
        (os, "fsync", OSError(errno.ENOSPC, "full"), range(2, 9), 2),
        (Path, "replace", OSError(errno.EBUSY, "busy"), [2], 2),
        (Path, "replace", SystemExit(143), [2], 143),
    ],
    ids=["full disk", "mounted file", "terminated"],
)
def test_a_fault_while_writing_changes_no_file(tmp_path, monkeypatch, owner, name, fault, calls, status):
    done, changed_files = written_with_a_fault(tmp_path, monkeypatch, owner, name, fault, calls)
    assert (done.exit_code, changed_files) == (status, [])


def test_a_file_that_cannot_be_put_back_is_named(tmp_path, monkeypatch):
    done, (name,) = written_with_a_fault(tmp_path, monkeypatch, Path, "replace", OSError(errno.EIO, "I/O"), [2, 3])
    assert f"{name}: was changed, and could not be changed back" in done.stderr


@pytest.mark.parametrize("ending", ["|+\n      kept\n\n\n", "|\n      no line end", "|\n      text\n        \n"])
def test_a_block_scalar_at_the_end_keeps_its_value(tmp_path, ending):
    web, file = repelling(), tmp_path / "app.yaml"
    web["spec"] = web.pop("spec")
    web["spec"]["template"] = web["spec"].pop("template")
    metadata = web["spec"]["template"].pop("metadata")
    head = f"{to_yaml(web)}    metadata:\n     labels: {metadata['labels']}\n"
    file.write_text(head + (tail := f"     generateName: {ending}"))
    assert plan_of(file, "--write", *DEADLOCK)["written"]
    assert file.read_text().endswith(tail)


BUDGET = "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec:\n"
SELECTOR = "  selector: {matchLabels: {app: web}}\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"  minAvailable: 100%  # why\n{SELECTOR}", f"  maxUnavailable: 1  # why\n{SELECTOR}"),
        (f'{SELECTOR}  "minAvailable": 3\n', f'{SELECTOR}  "maxUnavailable": 1\n'),
    ],
)
def test_a_field_that_replaces_another_takes_its_line(tmp_path, before, after):
    file = tmp_path / "app.yaml"
    file.write_text(f"{to_yaml(deployment('web', 3))}---\n{BUDGET}{before}")
    invoke("fix", file, "--write", "--only", "drain-blocked")
    assert file.read_text().endswith(BUDGET + after)


def test_comments_outlast_their_field_and_stay_with_their_entry(tmp_path):
    file = tmp_path / "app.yaml"
    file.write_text(
        f"{BUDGET}  minAvailable: 1\n  selector:\n    # one\n    matchLabels:  # two\n      app: web  # three\n"
        "  unhealthyPodEvictionPolicy: AlwaysAllow\n      # four\n"
    )
    (source,) = sources(file)
    new = changed(changed(source.raw, ("spec", "selector"), None), ("spec", "added"), "a # b")
    assert spliced([(source, new)]) == (
        f"{BUDGET}  minAvailable: 1\n  # one\n  # two\n  # three\n"
        '  unhealthyPodEvictionPolicy: AlwaysAllow\n      # four\n  added: "a # b"\n'
    )
