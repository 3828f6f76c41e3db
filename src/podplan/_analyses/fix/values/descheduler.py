"""The values behind a descheduler's policy. Its chart copies a list of profiles into the ConfigMap as it stands."""

from collections.abc import Iterator
from typing import Any

from podplan._analyses.fix.draft import Draft
from podplan._analyses.fix.edit import Raw
from podplan._analyses.fix.merging import nested
from podplan._analyses.fix.values.catalogue import paths_in
from podplan._kube.objects.raw import value_at
from podplan._sources.manifests.loose import list_at, mapping_in, text_at


def policy_guesses(values: Raw, start: Draft, meant: Draft) -> Iterator[Raw]:
    before = profiles_in(start)
    held_at = (path for path in paths_in(values) if before and value_at(values, path) == before)
    return (nested(path, profiles_in(meant)) for path in held_at)


def profiles_in(draft: Draft) -> list[Any]:
    written = draft.originals.loaded.descheduler
    assert written
    raw = draft.raw(written.object.id)
    return list_at(raw if written.key is None else mapping_in(text_at(raw, "data", written.key)), "profiles")
