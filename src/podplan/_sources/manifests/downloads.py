"""Fetches remote charts into a cache, with the user's helm and so with the user's credentials."""

import hashlib
import re
import shutil
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from threading import Lock

from platformdirs import user_cache_path

from podplan._errors import InputError
from podplan._sources.manifests.programs import helm
from podplan._sources.manifests.units import CannotRender, RemoteChart

_PINNED = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?|(?:[^@]*@)?sha256:[0-9a-f]{64}")
_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)*")
_ALIAS = re.compile(r"(?:@|alias:)(\w[\w.-]*)")
_LOOPBACK = re.compile(r"oci://(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:/|$)")
_NO_TLS = re.compile("HTTP response to HTTPS client|does not look like a TLS handshake")
_LOCKS: defaultdict[RemoteChart, Lock] = defaultdict(Lock)
_REFRESHED: set[Path] = set()
"""A range of versions is resolved once in a process, so that both sides of a plan get the same chart."""

NEEDS_DOWNLOAD = "its chart is remote; pass --download to fetch it"


def cached_at(chart: RemoteChart) -> Path:
    """The chart's folder in the cache, which exists once it is fetched."""
    digest = hashlib.sha256(repr((chart.repository.rstrip("/"), chart.name, chart.version)).encode()).hexdigest()
    label = re.sub(r"[^\w-]", "-", chart.name)[-60:]
    return user_cache_path("podplan") / "charts" / f"{label}-{digest[:24]}"


def fetch(chart: RemoteChart, subject: Path, *, allowed: bool) -> Path:
    """The chart's folder. Raises CannotRender if it may not, or cannot, be fetched."""
    if not allowed:
        raise CannotRender.of(NEEDS_DOWNLOAD, file=str(subject))
    folder = cached_at(chart)
    with _LOCKS[chart]:
        if folder.is_dir() and (folder in _REFRESHED or _PINNED.fullmatch(chart.version)):
            return folder
        try:
            _pull(chart, folder)
        except (InputError, OSError) as error:
            said = error.problems[0].cause if isinstance(error, InputError) else error
            remedy = "check its address and version, and that helm is logged in"
            raise CannotRender.of(
                f"the chart {chart.name} could not be fetched; {remedy} ({said})", file=str(subject)
            ) from None
        _REFRESHED.add(folder)
    return folder


def _pull(chart: RemoteChart, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".pull-") as draft:
        arguments = ["pull", "--untar", f"--untardir={draft}", f"--destination={draft}", *_address(chart)]
        try:
            helm(arguments, folder)
        except InputError as error:
            # As with Docker, a registry on this machine need not have TLS.
            if not (_LOOPBACK.match(chart.repository) and _NO_TLS.search(str(error))):
                raise
            helm([*arguments, "--plain-http"], folder)
        pulled = next(Path(draft).glob("*/Chart.yaml"), None)
        if pulled is None:
            raise InputError.of("what was fetched is no chart")
        if not _PINNED.fullmatch(chart.version):
            shutil.rmtree(folder, ignore_errors=True)
        # Another podplan may have put the same chart there meanwhile.
        with suppress(OSError):
            pulled.parent.rename(folder)


def _address(chart: RemoteChart) -> list[str]:
    if not _NAME.fullmatch(chart.name):
        raise InputError.of("that is not a chart's name")
    version, _, digest = chart.version.partition("sha256:")
    flags = [f"--version={version}"] if version and not digest else []
    if chart.repository.startswith("oci://"):
        reference = f"{chart.repository.rstrip('/')}/{chart.name}{f'@sha256:{digest}' if digest else ''}"
        return [*flags, *(["--plain-http"] if chart.plain_http else []), reference]
    if alias := _ALIAS.fullmatch(chart.repository):
        return [*flags, f"{alias[1]}/{chart.name}"]
    # Any other scheme would start one of helm's downloader plugins.
    if not chart.repository.startswith(("https://", "http://")):
        raise InputError.of("only https://, http:// and oci:// are fetched")
    return [*flags, f"--repo={chart.repository}", chart.name]
