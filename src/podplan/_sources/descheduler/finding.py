"""Finds the descheduler's policy in the input, and a descheduler that runs without one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from podplan._errors import InputError
from podplan._kube.apiserver.defaults import DEFAULT_NAMESPACE
from podplan._kube.objects.policy import SYSTEM_PRIORITIES, PriorityClass
from podplan._kube.objects.workloads import Controller
from podplan._results import NotChecked
from podplan._sources.loaded import Loaded
from podplan._sources.manifests.loose import mapping_at
from podplan._sources.manifests.read import read_documents
from podplan._sources.manifests.source import Source

_KIND = "DeschedulerPolicy"
_DECLARATION = re.compile(rf"""(?:^|[{{,])[ \t]*["']?kind["']?:[ \t]*["']?{_KIND}\b""", re.MULTILINE)
_IMAGE = re.compile(r"(?:.*/)?(?:ose-|kube-)?descheduler(?:-rhel\d+)?(?:[:@].*)?")
_UNREAD = "it runs a descheduler whose policy is not in the input, so its evictions are missed"


def with_descheduler(loaded: Loaded, file: str | None) -> Loaded:
    """Adds the policy of `--descheduler-policy`, or else the last one in the input. Raises InputError."""
    if file is None:
        found = list(_policies((*loaded.cluster.parsed_others, *loaded.manifests.parsed_others)))
    elif len(found := list(_policies(read_documents(file)))) != 1:
        raise InputError.of(f"must hold one {_KIND}, bare or in a ConfigMap", file=file)
    if not found:
        return replace(loaded, not_checked=(*loaded.not_checked, *_unread(loaded)))
    *earlier, last = found
    passed_over = (f"only the last policy is followed, and not that in {one.file}" for one, _ in earlier)
    return _with_gaps(with_policy(loaded, *last), passed_over)


def with_policy(loaded: Loaded, holder: Source, key: str | None) -> Loaded:
    """Adds the policy that the document holds, under `key` if it is a ConfigMap. Raises InputError."""
    from podplan._kube.descheduler.schema import DeschedulerPolicy
    from podplan._sources.descheduler.parsing import parse_policy
    from podplan._sources.descheduler.written import WrittenPolicy, policy_source

    source, modelled = policy_source(holder, key), DeschedulerPolicy.api_version
    if source.raw.get("apiVersion") == "descheduler/v1alpha1":
        return _with_gaps(loaded, [f"only {modelled} is modelled, so the evictions of {holder.file} are missed"])
    if source.raw.get("apiVersion") != modelled:
        raise InputError([source.problem(("apiVersion",), f"must be {modelled}")])
    classes = (*loaded.cluster.of(PriorityClass), *loaded.manifests.of(PriorityClass))
    priorities = SYSTEM_PRIORITIES | {one.name: one.value for one in classes}
    policy = parse_policy(source, priorities)
    written = WrittenPolicy(holder, key, source, policy, priorities, loaded.default_namespace or DEFAULT_NAMESPACE)
    manifests = replace(loaded.manifests, origins={**loaded.manifests.origins, id(policy.document): source})
    return _with_gaps(replace(loaded, descheduler=written, manifests=manifests), policy.not_modelled)


def _with_gaps(loaded: Loaded, causes: Iterable[str]) -> Loaded:
    return replace(loaded, not_checked=(*loaded.not_checked, *(NotChecked(object=_KIND, why=why) for why in causes)))


def _policies(sources: Iterable[Source]) -> Iterator[tuple[Source, str | None]]:
    """Each document that holds a policy, with the key of its data if it is a ConfigMap."""
    for source in sources:
        kind = mapping_at(source.raw).get("kind")
        if kind == _KIND:
            yield source, None
        for key, text in mapping_at(source.raw, "data").items() if kind == "ConfigMap" else ():
            if isinstance(text, str) and _KIND in text and _DECLARATION.search(text):
                yield source, key


def _unread(loaded: Loaded) -> Iterator[NotChecked]:
    controllers = (obj for part in (loaded.cluster, loaded.manifests) for obj in part.of(Controller))
    running = (
        obj.id
        for obj in controllers
        if any(_IMAGE.fullmatch(one.image) for one in obj.template.spec.containers if "descheduler" in one.image)
        if obj.replicas != 0 and not obj.metadata.controller
    )
    return (NotChecked(object=one, why=f"{_UNREAD}; give --descheduler-policy FILE") for one in dict.fromkeys(running))
