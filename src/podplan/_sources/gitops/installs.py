"""Works out what one Flux or Argo CD object installs, and what of that cannot be rendered."""

from collections.abc import Iterator
from contextlib import contextmanager

from podplan._errors import InputError
from podplan._results import NotChecked
from podplan._sources.gitops.argo_application import source_units, sources_of
from podplan._sources.gitops.argo_set import applications
from podplan._sources.gitops.declaration import Declaration, Gap, WrongPath
from podplan._sources.gitops.flux_kustomization import kustomization_units
from podplan._sources.gitops.flux_release import release_units
from podplan._sources.gitops.origins import origin_of
from podplan._sources.gitops.unknowns import refuse_unknown_field
from podplan._sources.manifests.following import Followed
from podplan._sources.manifests.loose import list_at
from podplan._sources.manifests.units import RenderFailure, Unit


def installed_by(declared: Declaration) -> Followed:
    units: list[Unit] = []
    installers = [declared]
    if declared.kind == "ApplicationSet":
        for generator in list_at(declared.spec, "generators"):
            with _noting_gaps(declared):
                installers += applications(declared, generator)
    for one in installers:
        if one.kind == "Application":
            for field, source in sources_of(one.spec):
                with _noting_gaps(one):
                    units += source_units(one, field, source)
        elif one.kind != "ApplicationSet":
            with _noting_gaps(one):
                refuse_unknown_field(one.spec, "path", "chart", "chartRef", "releaseName", "targetNamespace")
                units += kustomization_units(one) if one.kind == "Kustomization" else release_units(one)
    gaps = (
        (RenderFailure if isinstance(gap, WrongPath) else NotChecked)(object=one.id, why=str(gap))
        for one in installers
        for gap in one.gaps
    )
    return Followed(
        source=declared.source,
        units=units,
        not_checked=list(dict.fromkeys(gaps)),
        problems=declared.problems,
        assumptions=declared.assumptions,
        claimed=declared.claimed,
    )


@contextmanager
def _noting_gaps(declared: Declaration) -> Iterator[None]:
    try:
        yield
    except Gap as gap:
        declared.gaps.append(gap)
    except (InputError, OSError, ValueError) as error:
        declared.problems.append(origin_of(declared.source).problem((), f"{declared.id}: {error}"))
