"""The HTTPS listener: on loopback, for the holder of the token, and with a Status for whatever goes wrong."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from podplan._servers.sandbox.api import errors, wire
from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.api.kubeconfig import LOOPBACK, Credentials
from podplan._servers.sandbox.api.registry import Registry
from podplan._servers.sandbox.api.routes import Routes

_MAX_BODY_BYTES = 3 * 2**20
_MAX_LINE_BYTES = 2**16
_SHUTDOWN_SECONDS = 0.05
_log = logging.getLogger(__name__)


class _Connection(web.RequestHandler):
    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        """Answers malformed HTTP and the sandbox's own bugs with a Status, where aiohttp prints a traceback."""
        if status == web.HTTPBadRequest.status_code:
            error = errors.bad_request("the request is not well-formed HTTP, or a line of it is too long")
        else:
            _log.warning("warning: the sandbox failed on %s %r: %r", request.method, request.path, exc)
            error = ApiError(status, "InternalError", f"Internal error occurred: {exc!r}")
        if request.writer.output_size:
            raise ConnectionError("the answer has begun")
        response = wire.answer(error.status(), error.code)
        response.force_close()
        return response


class _Server(web.Server):
    def __init__(self, api: Registry, token: str) -> None:
        super().__init__(self._handle, handler_cancellation=True)
        self._routes, self._authorization = Routes(api), f"Bearer {token}".encode()

    def __call__(self) -> web.RequestHandler:
        loop = asyncio.get_running_loop()
        return _Connection(self, loop=loop, auto_decompress=False, max_line_size=_MAX_LINE_BYTES)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            presented = request.headers.get("Authorization", "").encode(errors="replace")
            if not secrets.compare_digest(presented, self._authorization):
                raise ApiError(401, "Unauthorized", "Unauthorized")
            if "Impersonate-User" in request.headers:
                raise ApiError(403, "Forbidden", "the sandbox evaluates no RBAC, so it cannot act as another user")
            return await self._routes.respond(request, await _body(request))
        except ApiError as error:
            return wire.answer(error.status(), error.code)


async def _body(request: web.BaseRequest) -> bytes:
    body = bytearray()
    try:
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                raise errors.too_large(f"limit is {_MAX_BODY_BYTES}")
    except (web.RequestPayloadError, ConnectionError):
        raise errors.bad_request("the body of the request is incomplete") from None
    return bytes(body)


@asynccontextmanager
async def serve_api(api: Registry, credentials: Credentials) -> AsyncIterator[str]:
    """Yields the server's address."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        runner = web.ServerRunner(_Server(api, credentials.token), shutdown_timeout=_SHUTDOWN_SECONDS)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, ssl_context=credentials.tls).start()
            yield f"https://{LOOPBACK}:{listener.getsockname()[1]}"
        finally:
            await runner.cleanup()
