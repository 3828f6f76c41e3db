"""Finds the running release that a chart would upgrade, from the marks that Helm leaves on workloads."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from podplan._errors import InputError
from podplan._kube.objects.labels import HELM_RELEASE_NAME, HELM_RELEASE_NAMESPACE
from podplan._kube.objects.workloads import Controller
from podplan._sources.manifests.files import CHART
from podplan._sources.manifests.loose import at, list_at, mapping_at, mapping_in, text_at
from podplan._sources.manifests.settings import ReadSettings
from podplan._sources.manifests.source import Source
from podplan._sources.manifests.units import DEFAULT_RELEASE_NAME, CannotRender, Release
from podplan._wording import listed

_CHART_VERSION = re.compile(r"-v?\d+\.\d+.*|-v?\d+$")


class Running(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} in the namespace {self.namespace}"


class Releases:
    def __init__(self, settings: ReadSettings, render: Callable[[Release], Sequence[Source]]) -> None:
        self._settings, self._render = settings, render

    def as_it_will_run(self, release: Release) -> tuple[Release, str | None]:
        """The release as an upgrade of the one that runs, if one does, and the assumption that says so.

        Raises CannotRender if several releases could be meant.
        """
        if release.declared_by:
            # Argo CD always runs `helm template`, which is never an upgrade.
            runs = Running(release.namespace, release.release_name) in self._workloads
            return replace(release, upgrade=runs and at(release.declared_by.raw, "kind") == "HelmRelease"), None
        if not self._workloads:
            return release, None
        found = self._candidates(release)
        if len(found) > 1:
            cause = f"several releases of this chart run: {listed(map(str, found), 8)}"
            raise CannotRender.of(f"{cause}; pick one with --release-name and -n", file=str(release.path))
        if not found:
            install = f"{release.path} is installed anew as {Running(release.namespace, release.release_name)}"
            return release, f"{install}, since no release of it was found; --release-name names one to upgrade."
        return _upgrading(release, found[0]), f"{release.path} upgrades the running Helm release {found[0]}."

    def _candidates(self, release: Release) -> list[Running]:
        options = self._settings.options
        reachable = sorted(one for one in self._workloads if options.namespace in (None, one.namespace))
        own, *subcharts = _chart_names(release)
        if options.release_name:
            found = [one for one in reachable if one.name == options.release_name]
        else:
            found = [one for one in reachable if own in self._charts(one)]
            unmarked = (one for one in reachable if self._charts(one) <= {"", *subcharts})
            found = found or [one for one in unmarked if self._renders_its_workloads(release, one)]
        found = [one for one in found if one.namespace == release.namespace] or found
        return [one for one in found if one == (release.namespace, DEFAULT_RELEASE_NAME)] or found

    def _charts(self, running: Running) -> set[str]:
        """The charts that the release's workloads name. The empty name stands for a workload that names none."""
        labels = (obj.template.metadata.labels | obj.metadata.labels for obj in self._workloads[running])
        return {_CHART_VERSION.sub("", one.get("helm.sh/chart") or one.get("chart", "")) for one in labels}

    def _renders_its_workloads(self, release: Release, running: Running) -> bool:
        """Whether the chart, under that release's name, gives one of its workloads, with labels that it has."""
        labels = {(obj.kind, obj.name): obj.template.metadata.labels for obj in self._workloads[running]}
        for raw in (source.raw for source in self._render(_upgrading(release, running))):
            has = labels.get((text_at(raw, "kind"), text_at(raw, "metadata", "name")))
            if has is not None and mapping_at(raw, "spec", "selector", "matchLabels").items() <= has.items():
                return True
        return False

    @cached_property
    def _workloads(self) -> dict[Running, list[Controller]]:
        found = defaultdict(list)
        for obj in self._settings.cluster.of(Controller):
            if not obj.metadata.controller and (running := _release_of(obj)):
                found[running].append(obj)
        return dict(found)


def _upgrading(release: Release, running: Running) -> Release:
    return replace(release, release_name=running.name, namespace=running.namespace, upgrade=True)


def _release_of(obj: Controller) -> Running | None:
    """Helm's own annotations say it best. Old snapshots lack them, and have only the labels that charts set."""
    annotations, labels = obj.metadata.annotations, obj.metadata.labels
    name = annotations.get(HELM_RELEASE_NAME)
    if not name and "Helm" in (labels.get("app.kubernetes.io/managed-by"), labels.get("heritage")):
        name = labels.get("app.kubernetes.io/instance") or labels.get("release")
    return Running(annotations.get(HELM_RELEASE_NAMESPACE, obj.namespace), name) if name else None


def _chart_names(release: Release) -> Iterator[str]:
    """The chart's name, and then its subcharts'."""
    fields = {}
    with suppress(InputError):
        fields = mapping_in(release.path / CHART)
    yield text_at(fields, "name") or _CHART_VERSION.sub("", release.path.name.removesuffix(".tgz"))
    yield from (text_at(at(one, "alias") or at(one, "name")) for one in list_at(fields, "dependencies"))
    yield from (_CHART_VERSION.sub("", one.name) for one in release.path.glob("charts/*"))
