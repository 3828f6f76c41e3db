"""`explain` on pasted text alone."""

import gzip
import json
import re
import shlex
import textwrap
from string import Formatter

import pytest
import yaml

import podplan
from podplan._kube.scheduling import messages
from tests.support.cli import EXAMPLES, invoke

DESCRIBE = (EXAMPLES / "incident" / "describe.txt").read_text()
MESSAGE = (
    "0/14 nodes are available: 1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }, "
    "10 Insufficient nvidia.com/mig-1g.5gb, 3 node(s) didn't match Pod's node affinity/selector. "
    "preemption: 0/14 nodes are available: 10 No preemption victims found for incoming pod, "
    "4 Preemption is not helpful for scheduling."
)
CLAUSES = [(1, "taint"), (10, "resource"), (3, "node-affinity"), (10, "no-victims"), (4, "preemption-no-help")]
ROW = f"  Warning  FailedScheduling  2m (x3 over 9m)  default-scheduler  {MESSAGE}"
CPU = "0/2 nodes are available: 2 Insufficient cpu."


def causes(text, **options):
    return [(one.count, one.cause) for one in podplan.explain(message=text, **options).clauses]


@pytest.mark.parametrize(
    "text",
    [
        MESSAGE,
        MESSAGE + ".",
        f'"{MESSAGE}"',
        f"Any idea about \u201c{MESSAGE.replace(chr(39), chr(0x2019))}\u201d? It started at noon.",
        f"me@laptop:~$ kubectl describe pod web | tail -1\n{ROW}\nme@laptop:~$ ",
        f"```console\n{ROW}\n```\nwhat does this mean",
        textwrap.indent(textwrap.fill(ROW, 72), "> "),
        textwrap.fill(ROW, 60, break_on_hyphens=False).replace("\n", "\n\n"),
        MESSAGE.replace(" preemption: ", "\n\npreemption:\n\n"),
        f"\x1b[33m{ROW}\x1b[0m",
        yaml.dump({"message": MESSAGE, "reason": "Unschedulable"}),
        json.dumps({"message": MESSAGE, "reason": "Unschedulable"}),
        f"shop  2m  Warning  FailedScheduling  pod/web-1  default-scheduler  {MESSAGE}     9m   3   web-1.18f62d",
    ],
)
def test_a_message_is_found_as_people_paste_it(text):
    assert podplan.explain(message=text).message == MESSAGE
    assert causes(text) == CLAUSES


def test_a_message_may_be_wrapped_at_any_width():
    row = f"shop   2m   Warning   FailedScheduling   pod/checkout-7f8d69fcc-7bhqw   {MESSAGE}"
    for width in range(48, 160):
        cut = "\n".join(row[start : start + width] for start in range(0, len(row), width))
        for text in (cut, textwrap.fill(row, width, subsequent_indent="    ", break_on_hyphens=False)):
            explanation = podplan.explain(message=text)
            assert (explanation.pod, explanation.message) == ("shop/checkout-7f8d69fcc-7bhqw", MESSAGE), text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_and_standard_input_read_alike(tmp_path, encoding):
    data = DESCRIBE.replace("\n", "\r\n").encode(encoding)
    (tmp_path / "pod.txt").write_bytes(data)
    plain = invoke("explain", "--message", DESCRIBE)
    assert plain.exit_code == 1
    assert plain.stdout.startswith("Pending: the cluster has found no node for default/web-7f8d69fcc-7bhqw.")
    assert "The pod's containers request cpu: 2." in plain.stdout
    assert invoke("explain", tmp_path / "pod.txt").stdout == invoke("explain", "-", stdin=data).stdout == plain.stdout


def test_a_message_may_stand_in_place_of_a_path():
    answer = json.loads(invoke("explain", MESSAGE, "-o", "json").stdout)
    assert (answer["answer"], answer["decided"], answer["feasible"]) == ("pending", False, [])
    assert answer["message"] == MESSAGE


def test_the_newest_event_is_explained_wherever_it_stands():
    text = f"1h  Warning  FailedScheduling  pod/a  {MESSAGE}\n90s  Warning  FailedScheduling  pod/a  {CPU}\n"
    text += "2m5s  Warning  FailedScheduling  pod/a  no nodes available to schedule pods\n"
    events = podplan.explain(message=text).events
    assert [(one.age, one.latest) for one in events] == [("90s", True), ("2m5s", False), ("1h", False)]
    assert causes(text) == [(2, "resource")]


@pytest.mark.parametrize(("age", "status", "start"), [("5s", 0, "Placed: a is on n-1.x,"), ("2h", 1, "Pending: ")])
def test_a_pod_is_placed_only_if_that_is_its_last_event(age, status, start):
    text = f"{age}  Normal  Scheduled  pod/a  Successfully assigned x/a to n-1.x\n"
    result = invoke("explain", "-", stdin=f"{text}1m  Warning  FailedScheduling  pod/a  {CPU}")
    assert (result.exit_code, result.stdout[: len(start)]) == (status, start)


def test_several_pods_are_listed_unless_they_are_replicas_that_wait_alike():
    rows = {name: f"shop  1m  Warning  FailedScheduling  pod/{name}  {CPU}\n" for name in ("db-0", "db-1", "web-0")}
    assert podplan.explain(message=rows["db-0"] + rows["db-1"]).assumptions == ("The same is said of shop/db-1.",)
    result = invoke("explain", "-", stdin="".join(rows.values()))
    assert result.exit_code == 2
    assert re.findall(r"--pod (\S+)", result.stderr) == ["shop/db-0", "shop/db-1", "shop/web-0"]
    assert podplan.explain(message="".join(rows.values()), pod="shop/web-0").pod == "shop/web-0"
    with pytest.raises(podplan.InputError, match="does not tell of 'other/web-0'"):
        podplan.explain(message="".join(rows.values()), pod="other/web-0")


def test_the_autoscalers_are_read_beside_the_scheduler():
    text = f"""
  Warning  FailedScheduling   9s  karpenter  Failed to schedule pod, incompatible with nodepool "gpu", daemonset \
overhead={{"cpu":"1","pods":"5"}}, did not tolerate gpu=true:NoSchedule; all available instance types exceed limits \
for nodepool: "default"; the moon is full
  Normal   NotTriggerScaleUp  8s  cluster-autoscaler  pod didn't trigger scale-up: 1 max node group size reached, \
2 Insufficient memory
  Warning  FailedScheduling   1m  default-scheduler  {CPU}
  Normal   TriggeredScaleUp   5m  cluster-autoscaler  pod triggered scale-up: [{{pool 3->4 (max: 4)}}]
"""
    explanation = podplan.explain(message=text)
    assert explanation.message == CPU
    assert [(one.part, one.cause) for one in explanation.clauses] == [
        ("filter", "resource"),
        ("node-groups", "group-at-maximum"),
        ("node-groups", "resource"),
        ("node-pools", "taint"),
        ("node-pools", "pool-at-limit"),
        ("node-pools", None),
    ]
    assert explanation.clauses[2].meaning.startswith("A new node of these groups would be ruled out")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0/3 nodes are available: 1 node(s) were too green, 2 Too many pods.", [(1, None), (2, "pod-limit")]),
        ("0/3 nodes are available: 3 node(s) were unschedulable on Sundays.", [(3, None)]),
        ("0/3 nodes are available: 3 node(s) were unschedulable\non Sundays.", [(3, "cordoned"), (None, None)]),
        ("0/3 nodes are available: 3 Too many pods. gang is too small", [(3, "pod-limit"), (None, None)]),
        ("0/3 nodes are available: 3 node(s) didn't mat", [(3, None)]),
        ("Warning  FailedScheduling  4s  volcano  pod group is not ready", [(None, None)]),
    ],
)
def test_what_is_not_known_is_called_unknown(text, expected):
    assert causes(text) == expected
    assert "Unknown: podplan does not know this clause." in invoke("explain", "--message", text).stdout


def test_every_message_that_the_scheduler_can_write_is_known():
    templates = {text for name, text in vars(messages).items() if name.isupper()}
    for template in templates - {messages.UNAVAILABLE, messages.PREEMPTION}:
        clause = template.format_map({field: "x" for _, field, _, _ in Formatter().parse(template)})
        is_remark = template in (messages.NOTHING_TO_DEALLOCATE, messages.NO_CYCLE_STATE)
        *_, last = podplan.explain(message=f"{CPU} {clause}" if is_remark else f"{CPU} preemption: {clause}").clauses
        assert (last.text, last.cause is None) == (clause.rstrip("."), False)


def test_every_recorded_message_is_understood(shared):
    recorded = set()
    for file in (shared / "truth").glob("*.jsonl*"):
        text = gzip.decompress(file.read_bytes()).decode() if file.suffix == ".gz" else file.read_text()
        recorded |= set(map(json.loads, re.findall(r'"message": ?("(?:[^"\\]|\\.)+")', text)))
    # The rest are the conditions of Deployments, which are not about a pod.
    about_pods = {one for one in recorded if not one.startswith(("Deployment ", "ReplicaSet "))}
    assert len(about_pods) > 200
    for message in about_pods:
        explanation = podplan.explain(message=message)
        assert explanation.clauses, message
        assert all(one.meaning for one in explanation.clauses), message
        assert explanation.events[0].message == message


@pytest.mark.parametrize("name", ["web;reboot", "$(reboot)", "--all", "a`reboot`"])
def test_a_command_holds_no_name_that_kubernetes_would_refuse(name):
    text = DESCRIBE.replace("web-7f8d69fcc-7bhqw", name).replace("default\n", f"{name}\n")
    commands = [one.command for one in podplan.explain(message=text + "\n" + ROW).fetch]
    assert commands[-1] == "podplan explain --live"
    assert not [one for one in commands if name in one]
    assert {shlex.split(one)[1] for one in commands[:-1]} == {"get", "describe"}


def test_the_prompt_names_the_pod_for_the_commands():
    explanation = podplan.explain(message=f"$ kubectl -n shop describe pod web-1 | tail -1\n{ROW}")
    assert "kubectl get pod web-1 -n shop -o yaml" in [one.command for one in explanation.fetch]


def test_events_about_something_else_are_refused():
    result = invoke("explain", "-", stdin="LAST SEEN  TYPE  REASON\n1m  Warning  BackOff  pod/a  Back-off restarting")
    assert result.exit_code == 2
    assert "<stdin>: it holds no FailedScheduling message" in result.stderr
