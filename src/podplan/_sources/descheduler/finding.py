"""Finds the descheduler's policy in the input, and a descheduler that runs without one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from podplan._errors import InputError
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
    return _with_policy(loaded, found, is_named=file is not None)


def _with_policy(loaded: Loaded, found: list[tuple[Source, str | None]], *, is_named: bool) -> Loaded:
    from podplan._kube.descheduler.schema import DeschedulerPolicy
    from podplan._sources.descheduler.parsing import parse_policy
    from podplan._sources.descheduler.written import WrittenPolicy, policy_source

    *earlier, (holder, key) = found
    source = policy_source(holder, key)
    if (version := source.raw.get("apiVersion")) != DeschedulerPolicy.api_version:
        cause = f"only {DeschedulerPolicy.api_version} is modelled"
        if is_named or version != "descheduler/v1alpha1":
            raise InputError([source.problem(("apiVersion",), cause)])
        gap = NotChecked(object=_KIND, why=f"{cause}, so the evictions of the policy in {holder.file} are missed")
        return replace(loaded, not_checked=(*loaded.not_checked, gap))
    classes = (*loaded.cluster.of(PriorityClass), *loaded.manifests.of(PriorityClass))
    priorities = SYSTEM_PRIORITIES | {one.name: one.value for one in classes}
    policy = parse_policy(source, priorities)
    passed_over = (f"only the last policy is followed, and not that in {one.file}" for one, _ in earlier)
    gaps = (NotChecked(object=_KIND, why=why) for why in (*policy.not_modelled, *passed_over))
    return replace(
        loaded,
        descheduler=WrittenPolicy(holder, key, source, policy, priorities, loaded.default_namespace or "default"),
        manifests=replace(loaded.manifests, origins={**loaded.manifests.origins, id(policy.document): source}),
        not_checked=(*loaded.not_checked, *gaps),
    )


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
