"""A report that has one of everything, with a chosen text wherever users' text can appear."""

from podplan._results import (
    Evidence,
    Fix,
    Location,
    NodeView,
    NotChecked,
    Picture,
    PodGroup,
    Replacement,
    Report,
    Result,
    TraceStep,
    ZoneCounts,
)

MARKUP = '</script><img src=x onerror="alert(1)">]]><!-- & {0} [a](1)'
CONTROLS = "\x00\x1b[31m\ufffe"


def sample_report(text="web", file="web.yaml"):
    workload = f"Deployment/default/{text}"
    first, second, spare = (f"{text}-node-{number}" for number in (1, 2, 3))
    location = Location(file=file, line=7)

    def pods(revision, node, phase, count=1):
        return PodGroup(workload=workload, revision=revision, node=node, phase=phase, count=count)

    def step(stage, words, *changes, nodes=()):
        return TraceStep(stage=stage, action="step", text=f"{words} {text}", pods=changes, nodes=nodes)

    def node(name, zone, status="ready"):
        return NodeView(name=name, zone=f"{text}-{zone}", status=status)

    def result(rule, verdict, level="warning", **fields):
        message = f"{rule} of {text}"
        return Result(
            workload=workload, rule=rule, level=level, verdict=verdict, message=message, location=location, **fields
        )

    trace = (
        step("deploy", "create", pods(1, None, "pending", 2)),
        step("deploy", "bind", pods(1, None, "pending", -2), pods(1, first, "ready"), pods(1, second, "ready")),
        step(f"drain {text}", "cordon", nodes=(node(second, "b", "cordoned"),)),
        step(f"drain {text}", "grow", nodes=(node(spare, "b"),)),
        step(f"restart {text}", "surge", pods(2, None, "pending")),
    )
    fix = Fix(
        summary=f"allow {text}",
        cost=f"costs {text}",
        trade_offs=(text,),
        manual_step=text,
        diff=f"-old\n+{text}\n",
        replacements=(
            Replacement(file=file, line=2, delete_lines=1, text="two\n"),
            Replacement(file=file, line=4, delete_lines=0, text="inserted\n"),
        ),
    )
    deadlock = result(
        "rollout-deadlock",
        "possible",
        "error",
        likelihood=0.25,
        scheduler_message=f"0/2 nodes are available: {text}",
        evidence=(Evidence(workload=workload, field=text, location=location, lines=(text, "b"), note=text),),
        start=Picture(nodes=(node(first, "a"), node(second, "b")), pods=()),
        trace=trace,
        fixes=(fix,),
    )
    results = (
        result("unschedulable", "never", "error"),
        deadlock,
        result("rollout-skew", "always", same_cause_as="rollout-deadlock"),
        result("zone-outage", "always"),
        result("node-outage", "unguarded"),
        result("zone-recovery", "always", suppressed=f"waived: {text}"),
        result("drain-blocked", "unknown", "error"),
    )
    return Report(
        results=results,
        deployed=Picture(nodes=(node(first, "a"), node(second, "b")), pods=(pods(1, first, "ready", 2),)),
        assumptions=(f"assumed {text}",),
        not_checked=(NotChecked(object=f"Widget/default/{text}", why=text),),
        zones=(ZoneCounts(workload=workload, replicas={text: 2, "": 1}),),
    )
