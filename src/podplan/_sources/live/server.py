"""Requests to an API server. lightkube sets up TLS and credentials; bodies stay bytes, for msgspec to decode."""

import os
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx2 as httpx
import msgspec
from lightkube import ConfigError
from lightkube.config.client_adapter import ConnectionParams
from socksio import SOCKSError

from podplan._errors import InputError
from podplan._kube.objects.meta import Object
from podplan._sources.live.credential_plugin import CredentialPlugin
from podplan._sources.live.embedded import with_files
from podplan._sources.live.kubeconfig import Access
from podplan._sources.live.proxies import bracket_ipv6_tunnel, proxy_for
from podplan._sources.manifests.api_versions import entries

T = TypeVar("T")
Query = Mapping[str, str | int]

# The server gives up on a request after 60 seconds, and then says why.
_TIMEOUT = httpx.Timeout(70, connect=10)
_PAUSES = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_LONGEST_PAUSE = 30
_PAGE_SIZE = 500
_MOST_RESTARTS = 3
_AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1")
)


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    remaining_item_count: int = 0
    token: str = msgspec.field(name="continue", default="")


class _Status(msgspec.Struct):
    message: str = ""
    metadata: _ListMeta = msgspec.field(default_factory=_ListMeta)


class _Version(msgspec.Struct, rename="camel"):
    git_version: str


class _Resource(msgspec.Struct, rename="camel"):
    response_kind: dict[str, str] = {}


class _GroupVersion(msgspec.Struct):
    version: str
    resources: list[_Resource] = []


class _GroupName(msgspec.Struct):
    name: str = ""


class _Group(msgspec.Struct):
    metadata: _GroupName = msgspec.field(default_factory=_GroupName)
    versions: list[_GroupVersion] = []


class _Discovery(msgspec.Struct):
    items: list[_Group] = []


class ServerError(Exception):
    """A request failed. `code` is the HTTP status, or 0 when no reply came."""

    def __init__(self, code: int, message: str, *, retry_after: int = 0, continue_token: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after
        self.continue_token = continue_token

    @property
    def may_have_happened(self) -> bool:
        return self.code == 0 or self.code >= httpx.codes.INTERNAL_SERVER_ERROR

    @property
    def transient(self) -> bool:
        return self.may_have_happened or self.code == httpx.codes.TOO_MANY_REQUESTS


class ApiReader:
    """A connection that can only GET. As a context manager, it turns failures into `InputError`."""

    def __init__(self, access: Access) -> None:
        self.url = access.config.cluster.server
        self._extensions = {"sni_hostname": access.cluster.get("tls-server-name"), "trace": bracket_ipv6_tunnel}
        self._answered = False
        try:
            self._http, self._proxy = _client(access)
        except (ConfigError, OSError, ValueError, TypeError, httpx.InvalidURL) as error:
            cause = f"cannot use context {access.config.context_name!r}: {error}"
            raise InputError.of(cause, file=access.origin) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._http.close()
        if isinstance(error, ServerError):
            raise InputError.of(str(error), file=self.url) from None

    def version(self) -> str:
        return self.get("/version", _Version).git_version

    def api_versions(self) -> tuple[str, ...] | None:
        """Each `group/version` and `group/version/Kind` that is served, or None if the server does not say."""
        try:
            replies = [
                self.retrying(partial(self._send, "GET", path, _Discovery, headers={"Accept": _AGGREGATED}))
                for path in ("/api", "/apis")
            ]
        except ServerError:
            return None
        found = []
        for group in (group for reply in replies for group in reply.items):
            for served in group.versions:
                kinds = (one.response_kind["kind"] for one in served.resources if "kind" in one.response_kind)
                found += entries(f"{group.metadata.name}/{served.version}".lstrip("/"), kinds)
        return tuple(sorted(set(found))) or None

    def get(self, path: str, shape: type[T], query: Query | None = None) -> T:
        return self.retrying(lambda: self._send("GET", path, shape, params=query))

    def retrying(self, request: Callable[[], T]) -> T:
        """Retries the request after transient failures: throttling, server errors and lost connections."""
        pauses = iter(_PAUSES)
        while True:
            try:
                return request()
            except ServerError as error:
                # A server that has never answered is more likely the wrong one than a busy one.
                pause = next(pauses, None) if error.transient else None
                if pause is None or (not self._answered and pause > _PAUSES[1]):
                    raise
                time.sleep(min(max(pause, error.retry_after), _LONGEST_PAUSE))

    def lines(self, path: str, query: Query) -> Iterator[bytes]:
        """The lines of a watch, as they come."""
        with self._exchange("GET", path, params=query) as response:
            rest = b""
            # Not `iter_lines`, which also breaks at characters that JSON allows inside a string.
            for chunk in response.iter_bytes():
                *whole, rest = (rest + chunk).split(b"\n")
                yield from whole

    def _send(self, method: str, path: str, shape: type[T], **options: Any) -> T:
        with self._exchange(method, path, **options) as response:
            body = response.read()
        try:
            return msgspec.json.decode(body, type=shape)
        except msgspec.DecodeError as error:
            cause = f"the reply to {method} {path} is not what a Kubernetes API server sends: {error}"
            raise ServerError(response.status_code, cause) from None

    @contextmanager
    def _exchange(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, extensions=self._extensions, **options) as response:
                self._answered = True
                if not response.is_success:
                    raise _refusal(response, f"{method} {path}")
                yield response
        except httpx.LocalProtocolError:
            # The error's own text is dropped, because it quotes the header that holds the token.
            raise ServerError(httpx.codes.UNAUTHORIZED, "the credentials hold characters that HTTP forbids") from None
        # httpx passes on the errors of SOCKS, and those of a host name that cannot be encoded.
        except (httpx.RequestError, SOCKSError, UnicodeError) as error:
            route = f" through the proxy {self._proxy.url}" if self._proxy else ""
            raise ServerError(0, f"cannot reach the API server{route}: {str(error) or type(error).__name__}") from None
        except (ConfigError, OSError) as error:
            raise ServerError(httpx.codes.UNAUTHORIZED, f"cannot get credentials: {error}") from None


def _client(access: Access) -> tuple[httpx.Client, httpx.Proxy | None]:
    # kubectl passes over an SSL_CERT_FILE that does not exist, where httpx would fail.
    trust_env = Path(os.environ.get("SSL_CERT_FILE", "")).exists()
    with with_files(access.config) as config:
        settings = ConnectionParams(trust_env=trust_env).httpx_params(config)
    address, tls, auth = settings["base_url"], settings["verify"], settings["auth"]
    server = httpx.URL(address if "://" in address else f"https://{address}")
    # Since Python 3.13 the default refuses the certificate authorities of many older clusters.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # Before Python 3.13 the default trusts only a root, and kubectl trusts an intermediate authority too.
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    proxy = proxy_for(server, access.cluster.get("proxy-url"), tls)
    user = access.config.user
    if user and user.exec and not (user.token or user.token_file):
        auth = CredentialPlugin(user.exec, access, tls)
    headers = [("Accept", "application/json"), ("User-Agent", f"podplan/{version('podplan')}")]
    headers += _impersonation(access.user)
    # A client that is given its transport looks for no proxy itself.
    transport = httpx.HTTPTransport(verify=tls, proxy=proxy)
    return httpx.Client(base_url=server, auth=auth, headers=headers, timeout=_TIMEOUT, transport=transport), proxy


def _impersonation(user: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if "as" not in user:
        return
    yield "Impersonate-User", user["as"]
    if "as-uid" in user:
        yield "Impersonate-Uid", user["as-uid"]
    for group in user.get("as-groups", ()):
        yield "Impersonate-Group", group
    for name, values in dict(user.get("as-user-extra", {})).items():
        for value in values:
            yield f"Impersonate-Extra-{quote(name, safe='')}", value


def _refusal(response: httpx.Response, request: str) -> ServerError:
    try:
        status = msgspec.json.decode(response.read(), type=_Status)
    except msgspec.DecodeError:
        status = _Status()
    if response.status_code == httpx.codes.UNAUTHORIZED:
        message = "the API server refused the credentials; log in again, or choose another --context"
    else:
        message = f"{request} failed with status {response.status_code}: {status.message or response.reason_phrase}"
    wait = response.headers.get("Retry-After", "")
    seconds = int(wait) if wait.isdecimal() else 0
    return ServerError(response.status_code, message, retry_after=seconds, continue_token=status.metadata.token)


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


def collection_path(kind: type[Object], namespace: str = "") -> str:
    root = "apis" if "/" in kind.api_version else "api"
    scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
    return f"/{root}/{kind.api_version}{scope}/{kind.kind.lower()}{'es' if kind.kind.endswith('s') else 's'}"


def list_all(
    server: ApiReader,
    path: str,
    decode: Callable[[msgspec.Raw], T],
    *,
    field_selector: str = "",
    consistent: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[list[T], str]:
    """Lists a collection page by page. Returns the items and the last page's resource version.

    With `consistent`, all pages are of that version.
    """
    items: list[T] = []
    token, restarts = "", 0
    while True:
        query = {"limit": str(_PAGE_SIZE), "fieldSelector": field_selector, "continue": token}
        try:
            page = server.get(path, _Page, {name: value for name, value in query.items() if value})
        except ServerError as error:
            restarts += 1
            if error.code != HTTPStatus.GONE or restarts > _MOST_RESTARTS:
                raise
            # The continue token expired. The server may offer a new one that resumes at the same name in newer data.
            token = "" if consistent else error.continue_token
            if not token:
                items.clear()
            continue
        items += map(decode, page.items or ())
        if progress:
            remaining = page.metadata.remaining_item_count
            progress(len(items), len(items) + remaining if remaining or not page.metadata.token else 0)
        token = page.metadata.token
        if not token:
            return items, page.metadata.resource_version
