"""Finds the workloads that share the work behind one Service."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from podplan._kube.objects.meta import Object
from podplan._kube.objects.pod import Container, Pod, PodTemplateSpec
from podplan._kube.objects.policy import Service
from podplan._kube.objects.workloads import Controller, pod_template

_ROLE_LABEL = re.compile("(component|role)$", re.IGNORECASE)
_FOLLOWING = frozenset(("replica", "replicas", "slave", "secondary", "standby", "follower", "reader", "read"))


def backends_of(owners: Mapping[str, Controller | Pod], objects: Iterable[Object]) -> list[tuple[Service, list[str]]]:
    """Each Service, with the ids of those workloads whose pods it selects."""
    services = {one.id: one for one in objects if isinstance(one, Service)}.values()
    by_label: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    templates = _templates(owners)
    for name, template in templates.items():
        for label in template.metadata.labels.items():
            by_label[owners[name].namespace, *label].append(name)
    backends: list[tuple[Service, list[str]]] = []
    for service in (one for one in services if one.spec.has_backends):
        selector = service.spec.selector.items()
        fewest = min((by_label[service.namespace, *label] for label in selector), key=len)
        backends.append((service, [name for name in fewest if selector <= templates[name].metadata.labels.items()]))
    return backends


def sharing_the_work(
    owners: Mapping[str, Controller | Pod], objects: Iterable[Object]
) -> list[tuple[Service, list[str]]]:
    """Each group of two or more of the workloads, by id, with its Service. No workload is in two groups.

    The narrowest Service counts first, since it can be down while a wider one is not.
    """
    templates, backends = _templates(owners), backends_of(owners, objects)
    behind: defaultdict[str, set[str]] = defaultdict(set)
    for service, names in backends:
        for name in names:
            behind[name].add(service.id)
    words = {name: _words(owners[name], templates[name]) for name in behind}
    groups: list[tuple[Service, list[str]]] = []
    taken: set[str] = set()
    for service, names in sorted(backends, key=lambda pair: (len(pair[1]), pair[0].id)):
        jobs: list[list[str]] = []
        for name in (name for name in names if name not in taken):
            alike = (
                job
                for job in jobs
                if _do_one_job(templates[name], templates[job[0]], behind[name] != behind[job[0]])
                and not any(_one_follows(words[name], words[other]) for other in job)
            )
            if job := next(alike, None):
                job.append(name)
            else:
                jobs.append([name])
        groups += ((service, job) for job in jobs if len(job) > 1)
        taken.update(name for job in jobs if len(job) > 1 for name in job)
    return groups


def _templates(owners: Mapping[str, Controller | Pod]) -> dict[str, Pod | PodTemplateSpec]:
    return {name: pod_template(owner) for name, owner in owners.items()}


def _do_one_job(one: Pod | PodTemplateSpec, other: Pod | PodTemplateSpec, have_own_services: bool) -> bool:
    """A Service for gossip or for metrics selects a whole application, whose parts cannot stand in for each other."""
    if any(_ROLE_LABEL.search(key) for key, _ in one.metadata.labels.items() ^ other.metadata.labels.items()):
        return False
    own, theirs = one.spec.containers, other.spec.containers
    if (_ports(own) or _ports(theirs)) and _ports(own).isdisjoint(_ports(theirs)):
        return False
    names_differ = any(first.name != second.name for first, second in zip(own[:1], theirs[:1], strict=False))
    return have_own_services + names_differ + (_program(own) != _program(theirs)) < 2


def _words(owner: Controller | Pod, template: Pod | PodTemplateSpec) -> set[str]:
    return {word for text in (owner.name, *template.metadata.labels.values()) for word in re.split("[-_.]", text)}


def _one_follows(words: set[str], others: set[str]) -> bool:
    """A database's read replicas take no writes, so they cannot stand in for its primary."""
    return not _FOLLOWING.isdisjoint(words ^ others)


def _ports(containers: Sequence[Container]) -> set[int]:
    return {port.container_port for container in containers for port in container.ports}


def _program(containers: Sequence[Container]) -> str:
    """The first container's image, without its registry and version."""
    return containers[0].image.partition("@")[0].rpartition("/")[2].partition(":")[0] if containers else ""
