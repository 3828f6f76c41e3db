"""Finds the cluster and the user that kubectl would use.

lightkube reads one file, prefers a pod's account to `KUBECONFIG`, and drops some fields. This fills those gaps.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml
from lightkube import ConfigError, KubeConfig, SingleConfig
from lightkube.config import kubeconfig as lightkube_paths
from lightkube.config.models import Cluster, Context, User

from podplan._errors import InputError
from podplan._sources.manifests.scalars import resolve
from podplan._wording import listed

Section = dict[str, Any]

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Access:
    """A kubeconfig context. `cluster` and `user` are its sections as written, with paths made absolute."""

    origin: str
    config: SingleConfig
    cluster: Section = field(default_factory=dict)
    user: Section = field(default_factory=dict)


class _Entry(msgspec.Struct):
    name: str
    cluster: Section | None = None
    user: Section | None = None
    context: Section | None = None


class _File(msgspec.Struct, rename="kebab"):
    current_context: str | None = None
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None


class _Loader(yaml.SafeLoader):
    """Reads scalars as kubectl does, for which a date or `12:30` is text."""


for _tag in ("int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: resolve(node.value))


def find_access(kubeconfig: str | Path | None, context: str | None) -> Access:
    """Looks at `kubeconfig`, else `KUBECONFIG`, else `~/.kube/config`, else the account of the pod it runs in."""
    if kubeconfig is not None:
        return _select([Path(kubeconfig).expanduser()], context)
    names = os.environ.get("KUBECONFIG") or lightkube_paths.DEFAULT_KUBECONFIG
    paths = [Path(name).expanduser() for name in names.split(os.pathsep) if name]
    if present := [path for path in paths if path.exists()]:
        return _select(present, context)
    if context is None and {"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"} <= os.environ.keys():
        return _pod_account()
    raise InputError.of("no such kubeconfig; name one with --kubeconfig or KUBECONFIG", file=names)


def _pod_account() -> Access:
    folder = lightkube_paths.SERVICE_ACCOUNT
    try:
        config = KubeConfig.from_service_account(folder).get()
    except (ConfigError, OSError) as error:
        cause = f"there is no kubeconfig, and this pod's account cannot be read: {error}"
        raise InputError.of(cause, file=folder) from None
    assert config is not None
    return Access(folder, config)


def _select(paths: list[Path], context_name: str | None) -> Access:
    """Merges the files: the first to set the current context, or to define a name, wins."""
    origin = os.pathsep.join(map(str, paths))
    sections: dict[str, dict[str, Section]] = {"cluster": {}, "user": {}, "context": {}}
    for path in paths:
        file = _read(path)
        context_name = context_name or file.current_context
        for kind, known in sections.items():
            for entry in getattr(file, f"{kind}s") or ():
                known.setdefault(entry.name, _normalised(getattr(entry, kind) or {}, path.absolute().parent))

    def named(kind: str, name: str) -> Section:
        if name not in sections[kind]:
            others = f"it has {listed(sorted(sections[kind]))}" if sections[kind] else "it has none"
            raise InputError.of(f"there is no {kind} {name!r}; {others}", file=origin)
        return sections[kind][name]

    if not context_name:
        raise InputError.of("no current-context is set; choose one with --context", file=origin)
    try:
        context = msgspec.convert(named("context", context_name), Context)
        cluster = named("cluster", context.cluster)
        # kubectl connects anonymously if the user is not defined.
        user = sections["user"].get(context.user or "", {})
        config = SingleConfig(context_name, context, msgspec.convert(cluster, Cluster), msgspec.convert(user, User))
    except msgspec.ValidationError as error:
        raise InputError.of(f"context {context_name!r} is not valid: {error}", file=origin) from None
    # lightkube would fall back on localhost:8080.
    if "server" not in cluster:
        raise InputError.of(f"cluster {context.cluster!r} names no server", file=origin)
    return Access(origin, config, cluster, user)


def _read(path: Path) -> _File:
    try:
        return msgspec.convert(yaml.load(path.read_bytes(), _Loader) or {}, _File)
    except OSError as error:
        raise InputError.of(f"cannot read the kubeconfig: {error.strerror}", file=str(path)) from None
    except yaml.MarkedYAMLError as error:
        # Not `str(error)`, which quotes the line, and the line may hold a token.
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError.of(f"not valid YAML: {error.problem}", file=str(path), line=line) from None
    except (yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        raise InputError.of(f"not a kubeconfig: {error}", file=str(path)) from None


def _normalised(section: Section, folder: Path) -> Section:
    """Drops empty fields, which Go writes for unset ones, and resolves paths against the file's folder."""
    normalised = {name: value for name, value in section.items() if value not in (None, "")}
    for name in _FILE_FIELDS:
        if isinstance(normalised.get(name), str):
            normalised[name] = str(folder / normalised[name])
    if isinstance(plugin := normalised.get("exec"), dict):
        normalised["exec"] = _normalised_plugin(plugin, folder)
    return normalised


def _normalised_plugin(written: Section, folder: Path) -> Section:
    """Go reads an argument or a variable's value that is missing as empty text."""
    plugin = dict(written)
    if isinstance(command := plugin.get("command"), str) and os.sep in command:
        plugin["command"] = str(folder / command)
    if isinstance(arguments := plugin.get("args"), list):
        plugin["args"] = ["" if one is None else one for one in arguments]
    if isinstance(variables := plugin.get("env"), list):
        plugin["env"] = [
            one | {"value": ""} if isinstance(one, dict) and one.get("value") is None else one for one in variables
        ]
    return plugin
