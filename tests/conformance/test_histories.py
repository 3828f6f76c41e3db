import pytest

from conformance import recordings
from conformance.builders import apart_from, deployment, job, nodes, resource
from conformance.histories.history import Case, History, Observation
from conformance.histories.player import real_player

WEB = "Deployment/default/web"
CLUSTER = [resource("v1", "Namespace", "default"), *nodes(2)]


def test_random_histories_are_recorded_and_replayed(server_programs, conformance, tmp_path):
    assert conformance("histories", "--seeds", "0,28", "--record-only", "--save", "saved.jsonl").exit_code == 0
    saved = list(recordings.load([tmp_path / "saved.jsonl"], History))
    assert [(len(each.steps) > 2, each.cut_short) for each in saved] == [(True, None)] * 2
    done = conformance("histories", "--replay", "saved.jsonl", "--out", "out")
    assert done.exit_code == 0, done.output
    (total,) = [line.split() for line in done.output.splitlines() if line.startswith("all ")]
    _, nevers, tested, broken, *_ = total
    assert int(nevers) >= int(tested) > int(broken) == 0


def test_a_real_history_shows_what_is_stuck_and_not_what_waits_for_a_job(server_programs):
    def first_failures(*manifests):
        history = player.play(Case(name="case", cluster=CLUSTER, manifests=list(manifests)), seed=1)
        return [(each.workload, each.rule) for each in history.failures][:1]

    def batch(**spec):
        built = job("batch", 2, **spec)
        built["spec"]["completions"] = 2
        return built

    web = deployment("web", 2, affinity=apart_from("web"))
    # Helm does not wait for web, so the hook must be stuck whichever comes first.
    hook = batch(requests={"cpu": "1000"})
    hook["metadata"]["annotations"] = {"helm.sh/hook": "post-install"}
    large = {"requests": {"cpu": "3"}}
    with real_player() as player:
        assert first_failures(web) == [(WEB, "rollout-deadlock")]
        assert first_failures(web, hook) == [("Job/default/batch", "unschedulable")]
        assert (WEB, "unschedulable") not in first_failures(batch(**large), deployment("web", 1, **large))


@pytest.mark.parametrize(
    ("failures", "status", "line"),
    [
        ([("unschedulable", 0)], 1, "broken nevers: 1 (planted unschedulable)"),
        ([("rollout-deadlock", 1)], 0, "broken nevers: 0"),
        ([("rollout-deadlock", 1), ("unschedulable", 2)], 0, "another failure of the workload: 1"),
        ([("scale-up-blocked", 1)], 0, "the rule had no result: 1"),
    ],
)
@pytest.mark.parametrize("flags", [(), ("--failed-only",)])
def test_only_a_first_failure_against_a_never_breaks_it(conformance, tmp_path, failures, status, line, flags):
    case = Case(name="planted", cluster=CLUSTER, manifests=[deployment("web", 2, affinity=apart_from("web"))])
    seen = [Observation(WEB, rule, step) for rule, step in failures]
    history = History(kube_version="1.34.3", case=case, steps=["one", "two", "three"], trials=seen, failures=seen)
    list(recordings.saving([history], tmp_path / "saved.jsonl"))
    done = conformance("histories", "--replay", "saved.jsonl", "--out", "out", *flags)
    assert done.exit_code == status
    assert line in done.output
