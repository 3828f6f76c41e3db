"""`explain`: one scheduling decision, what the cluster itself has said, or the two side by side."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from podplan._analyses.explain.asked_pod import find_object, is_waiting, not_found, only_waiting_pod
from podplan._analyses.explain.decision import Decided, decide
from podplan._analyses.explain.incident.account import Account
from podplan._analyses.explain.incident.blame import Blame
from podplan._analyses.explain.incident.clauses import parse
from podplan._analyses.explain.incident.contradictions import contradictions, other_placement
from podplan._analyses.explain.incident.recorded import event_accounts, with_status
from podplan._analyses.explain.incident.subject import choose, object_of
from podplan._analyses.explain.incident.telling import clause_of, events_of, next_fetches
from podplan._analyses.explain.result import Explanation
from podplan._errors import InputError
from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Pod
from podplan._kube.objects.workloads import Controller
from podplan._sources.load import require_workloads
from podplan._sources.loaded import Loaded
from podplan._wording import listed


def run_explain(loaded: Loaded | None, target: str | None, pasted: Sequence[Account] = ()) -> Explanation:
    """`loaded` is None if a paste is all that there is."""
    if loaded is None:
        account, alike = choose(pasted, target)
        if target and not account.name and target.count("/") < 2 and target.islower():
            account.namespace, _, account.name = target.rpartition("/")
        return _told(_undecided(account, _alike_note(alike)), account, None)
    return _Explainer(loaded).answer(target, pasted)


class _Explainer:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded
        self._inventory = loaded.cluster + loaded.manifests
        self._objects: Mapping[str, Object] = {obj.id: obj for obj in self._inventory.objects}
        self._pods = [obj for obj in self._objects.values() if isinstance(obj, Pod)]

    def answer(self, target: str | None, pasted: Sequence[Account]) -> Explanation:
        recorded = event_accounts(self._inventory, self._pods)
        if not pasted and not self._pods and not (target and self._is_known(target, recorded)):
            pasted = recorded
        if pasted and (target or not self._misses_the_waiting(pasted)):
            return self._of_paste(target, pasted)
        require_workloads(self._loaded)
        target = target or only_waiting_pod(self._objects, self._loaded.namespace).id
        named = find_object(target, self._objects, self._loaded)
        if isinstance(named, Pod) and is_waiting(named):
            return self._of_pod(named, recorded)
        decided = decide(self._loaded, target)
        if isinstance(decided.written_in, Pod):
            return self._compared(decided, _account_of(decided.written_in, recorded))
        return self._of_next_pod(decided, recorded)

    def _misses_the_waiting(self, pasted: Sequence[Account]) -> bool:
        """Whether pods of the input wait, and the paste tells only of others that have a node."""
        waiting = {pod.name for pod in self._pods if is_waiting(pod)}
        return bool(waiting) and all(one.node and one.name and one.name not in waiting for one in pasted)

    def _of_pod(self, pod: Pod, recorded: Sequence[Account]) -> Explanation:
        account = _account_of(pod, recorded)
        try:
            return self._compared(decide(self._loaded, pod.id), account)
        except InputError as error:
            if not (account and account.latest):
                raise
            return _told(_undecided(account, [_untried_note(error)]), account, self._blame(pod, None))

    def _of_next_pod(self, decided: Decided, recorded: Sequence[Account]) -> Explanation:
        """An input that has room for a pod which the cluster refuses cannot vouch for that workload's next pod."""
        explanation, workload = self._compared(decided, None), decided.written_in
        stuck = next((pod for pod in self._family(workload) if is_waiting(pod) and pod.refusal), None)
        if stuck is None:
            return explanation
        if explanation.feasible and (of_stuck := self._of_pod(stuck, recorded)).answer == "contradicted":
            return of_stuck
        note = f"{workload.id} has a pod that the cluster cannot place; see --pod {stuck.namespace}/{stuck.name}."
        return replace(explanation, assumptions=(*explanation.assumptions, note))

    def _is_known(self, target: str, recorded: Sequence[Account]) -> bool:
        """Whether the target is a workload of the input about whose pods the events say nothing."""
        found = find_object(target, self._objects, self._loaded)
        return found is not None and all(
            object_of(one, self._objects, self._inventory) is not found for one in recorded
        )

    def _family(self, workload: Object) -> list[Pod]:
        return [obj for obj in self._loaded.ownership.children.get(workload.id, ()) if isinstance(obj, Pod)]

    def _of_paste(self, target: str | None, pasted: Sequence[Account]) -> Explanation:
        named = find_object(target, self._objects, self._loaded) if target else None
        account, alike = choose(pasted, named.id if named else target)
        notes = _alike_note(alike)
        if target and not named and not account.name:
            raise not_found(target, self._objects)
        own = object_of(account, self._objects, self._inventory) if account.name else None
        subject = own if isinstance(own, Pod) and own in self._family(named or own) else named or own
        if subject is None and not account.name:
            subject = self._only_candidate()
            notes += [f"The paste names no pod, and is taken to be about {subject.id}."] if subject else []
        if subject is None:
            ids = listed([obj.id for obj in self._workloads()], 6, "or")
            hint = f"; for the lines behind each clause, give --pod {ids}" if ids else ""
            notes += [f"Nothing in the input is known to be the pasted pod{hint}."] if ids or self._pods else []
            return _told(_undecided(account, notes), account, None)
        if isinstance(subject, Pod) and not account.name:
            account.namespace, account.name = subject.namespace, subject.name
        blame = self._blame(subject, None)
        is_refusal = account.latest and all(one.speaker == "api-server" for one in account.latest)
        if isinstance(subject, Pod) and not is_refusal:
            is_placed_now = self._loaded.is_live and subject.spec.node_name
            if not is_placed_now and (found := other_placement(account, subject)):
                return _told(
                    replace(_undecided(account, notes), answer="contradicted", contradictions=found), account, blame
                )
            if not account.latest:
                account = with_status(account, subject) or account
        if isinstance(subject, Pod) and subject.spec.node_name:
            placed = replace(_undecided(account, notes), answer="placed", placed_on=subject.spec.node_name)
            return _told(placed, account, blame)
        if not (self._loaded.assumed_cluster or is_refusal) and (isinstance(subject, Pod) or not account.node):
            try:
                explanation = self._compared(decide(self._loaded, subject.id), account)
                return replace(explanation, assumptions=(*explanation.assumptions, *notes))
            except InputError as error:
                notes.append(_untried_note(error))
        return _told(_undecided(account, notes), account, blame)

    def _workloads(self) -> list[Controller]:
        return [obj for obj in self._objects.values() if isinstance(obj, Controller) and not obj.metadata.controller]

    def _only_candidate(self) -> Pod | Controller | None:
        candidates = [pod for pod in self._pods if is_waiting(pod)] or self._workloads()
        return candidates[0] if len(candidates) == 1 else None

    def _blame(self, subject: Pod | Controller, decided: Decided | None) -> Blame:
        """People edit a pod's workload, so its lines are shown if a file has them."""
        owner = self._objects.get(self._loaded.ownership.owner_of(subject) or "")
        written = owner if isinstance(owner, Controller) and self._inventory.source(owner).passage else subject
        return Blame(self._inventory, self._objects, written, decided.reasons if decided else {})

    def _compared(self, decided: Decided, account: Account | None) -> Explanation:
        decision = decided.explanation
        if account is None and decision.message is None:
            return decision
        blame = self._blame(decided.written_in, decided)
        if account:
            found = contradictions(decision, account, self._loaded)
            answer = "contradicted" if found and (decision.feasible or account.node) else decision.answer
            decision = replace(decision, answer=answer, contradictions=found, placed_on=account.node or None)
            decision = _told(decision, account, blame, has_whole_cluster=self._loaded.whole_cluster)
            decision = decision if found else replace(decision, fetch=())
        if decision.events or decision.message is None:
            return decision
        clauses = parse("scheduler", decision.message).clauses
        return replace(decision, clauses=tuple(clause_of(one, None, blame) for one in clauses))


def _account_of(pod: Pod, recorded: Sequence[Account]) -> Account | None:
    return with_status(
        next((one for one in recorded if (one.namespace, one.name) == (pod.namespace, pod.name)), None), pod
    )


def _untried_note(error: InputError) -> str:
    return f"No node was tried, because of this: {' '.join(str(error).splitlines())}"


def _undecided(account: Account, notes: Sequence[str]) -> Explanation:
    return Explanation(
        pod=account.title,
        feasible=(),
        scores={},
        totals={},
        best=(),
        message=next((one.parsed.message for one in account.latest if one.speaker == "scheduler"), None),
        nominated=None,
        victims=(),
        nodes=(),
        assumptions=tuple(notes),
        answer="placed" if account.node else "pending",
        decided=False,
        placed_on=account.node or None,
    )


def _told(
    explanation: Explanation, account: Account, blame: Blame | None, *, has_whole_cluster: bool = False
) -> Explanation:
    clauses = [clause for statement in account.latest for clause in statement.parsed.clauses]
    fetch = next_fetches(account, clauses, has_whole_cluster=has_whole_cluster)
    return replace(
        explanation,
        events=events_of(account),
        clauses=tuple(clause_of(one, account, blame) for one in clauses),
        fetch=() if explanation.answer == "placed" else fetch,
    )


def _alike_note(titles: Sequence[str]) -> list[str]:
    return [f"The same is said of {listed(titles)}."] if titles else []
