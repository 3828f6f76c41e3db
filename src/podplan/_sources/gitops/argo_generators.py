"""The parameters that an ApplicationSet's generators give: one set for each Application."""

import glob
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import PurePath, PurePosixPath
from typing import Any

from podplan._sources.gitops.argo_templates import filled, flattened
from podplan._sources.gitops.declaration import Declaration, Gap
from podplan._sources.manifests.loose import at, list_at, mapping_at, merged, sources_in, text_at, texts_at

Parameters = dict[str, Any]
_MOST_APPLICATIONS = 5000


def generate(declared: Declaration, generator: Any) -> list[Parameters]:
    """Raises Gap for a generator that needs more than this repository."""
    kind = kind_of(generator)
    if kind not in _GENERATORS:
        raise Gap(f"its {kind} generator cannot be followed; check the output of `argocd appset generate -o yaml`")
    found = _GENERATORS[kind](declared, mapping_at(generator, kind))
    if len(found) > _MOST_APPLICATIONS:
        raise Gap(f"it generates more than {_MOST_APPLICATIONS:,} Applications; check them in smaller sets")
    return [one for one in found if _is_selected(flattened(one), at(generator, "selector"))]


def kind_of(generator: Any) -> str:
    return next((key for key in mapping_at(generator) if key != "selector"), "empty")


def _list(declared: Declaration, spec: dict[str, Any]) -> list[Parameters]:
    written = (
        one for source in sources_in(text_at(spec, "elementsYaml"), "elementsYaml") for one in list_at(source.raw)
    )
    return [mapping_at(element) for element in (*list_at(spec, "elements"), *written)]


def _matrix(declared: Declaration, spec: dict[str, Any]) -> list[Parameters]:
    if len(generators := list_at(spec, "generators")) != 2:
        raise Gap("a matrix generator needs two generators; correct it")
    firsts, found = generate(declared, generators[0]), list[Parameters]()
    # The second generator may use the first one's parameters. Its `values` may also use its own.
    kind = kind_of(generators[1])
    inner = mapping_at(generators[1], kind)
    values = inner.pop("values", None)
    for first, second in zip(firsts, filled(declared, inner, firsts), strict=True):
        if len(found) <= _MOST_APPLICATIONS:
            found += [merged(one, first) for one in generate(declared, mapping_at(generators[1]) | {kind: second})]
    return _with_values(declared, values, found)


def _with_values(declared: Declaration, values: Any, found: list[Parameters]) -> list[Parameters]:
    if not values:
        return found
    return [merged(one, {"values": own}) for one, own in zip(found, filled(declared, values, found), strict=True)]


def _git(declared: Declaration, spec: dict[str, Any]) -> list[Parameters]:
    of_folders = bool(spec.get("directories"))
    entries = list_at(spec, "directories" if of_folders else "files")
    paths: dict[bool, set[str]] = {False: set(), True: set()}
    for entry in entries:
        paths[bool(at(entry, "exclude"))].update(_matching(declared, text_at(entry, "path"), of_folders))
    declared.reads_from(text_at(spec, "repoURL"), text_at(spec, "revision"), min(paths[False], default=""))
    found = []
    for path in map(PurePosixPath, sorted(paths[False] - paths[True])):
        place = _place(declared, path if of_folders else path.parent, None if of_folders else path.name)
        prefix = text_at(spec, "pathParamPrefix")
        for content in [{}] if of_folders else _contents(declared, str(path)):
            found.append(content | ({prefix: place} if prefix else place))
    return _with_values(declared, spec.get("values"), found)


def _matching(declared: Declaration, pattern: str, of_folders: bool) -> Iterator[str]:
    """In a pattern for folders, `*` stays within one name. In one for files it does not, as in Git."""
    root = declared.repository.root
    declared.repository.path(pattern)
    if of_folders:
        names = glob.glob(pattern.strip("/"), root_dir=root)  # noqa: PTH207
        folders = (name for name in names if not (root / name).is_symlink() and (root / name).is_dir())
        yield from (PurePath(name).as_posix() for name in folders)
        return
    fixed = re.split(r"[*?\[]", pattern.lstrip("/"))[0].rpartition("/")[0]
    for file in (root / fixed).rglob("*"):
        name = file.relative_to(root).as_posix()
        matches = any(fnmatchcase(name, one) for one in (pattern, pattern.replace("**/", "")))
        if matches and not name.startswith(".git/") and file.is_file():
            yield name


def _contents(declared: Declaration, path: str) -> list[Parameters]:
    file = declared.repository.path(path)
    declared.claimed.append(file)
    raw: Any = next((source.raw for source in sources_in(file)), {})
    return [mapping_at(one) for one in (raw if isinstance(raw, list) else [raw])]


def _place(declared: Declaration, folder: PurePosixPath, filename: str | None) -> Parameters:
    names = {"basename": folder.name, **({"filename": filename} if filename else {})}
    names |= {f"{key}Normalized": re.sub(r"[^a-z0-9.-]", "-", name.lower()).strip("-.") for key, name in names.items()}
    if declared.spec.get("goTemplate"):
        return {"path": {"path": str(folder), "segments": list(folder.parts), **names}}
    segments = {f"path[{index}]": segment for index, segment in enumerate(folder.parts)}
    return {"path": str(folder), **segments, **{f"path.{key}": name for key, name in names.items()}}


def _is_selected(labels: dict[str, str], selector: Any) -> bool:
    for expression in list_at(selector, "matchExpressions"):
        value, operator = labels.get(text_at(expression, "key")), text_at(expression, "operator")
        holds = value in texts_at(expression, "values") if operator.endswith("In") else value is not None
        if holds != (operator in ("In", "Exists")):
            return False
    return all(labels.get(key) == text_at(value) for key, value in mapping_at(selector, "matchLabels").items())


_GENERATORS = {"list": _list, "git": _git, "matrix": _matrix}
