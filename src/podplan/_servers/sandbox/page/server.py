"""Serves the live page on a loopback port of its own, behind a token."""

import asyncio
import logging
import secrets
import socket
import time
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from importlib.resources import files

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from podplan._servers.sandbox.api.errors import ApiError
from podplan._servers.sandbox.control.plane import ControlPlane
from podplan._servers.sandbox.page.actions import ACTIONS
from podplan._servers.sandbox.page.view import Colours, view_of

_FRAME_SECONDS = 0.1
_REST_PER_WORK = 8
"""On a large cluster frames come less often, so that watching never takes much time from the controllers."""
_IDLE_SECONDS = 1
_IDLE_REST_PER_WORK = 50
"""While nothing is written, frames come only for what time alone changes, such as the ages of events."""
_MAX_BODY_BYTES = 1 << 20
_MAX_HEADER_BYTES = 1 << 16
"""A browser sends along the cookies of every other server on loopback."""
_log = logging.getLogger(__name__)
# A malformed request gets its 400, and needs no traceback in the user's terminal.
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def _document() -> tuple[str, str]:
    """The page with its style and script inlined, and a content security policy that allows just those."""
    html, style, script = ((files(__package__) / f"page.{end}").read_text("utf-8") for end in ("html", "css", "js"))
    style_hash, script_hash = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, script))
    policy = (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return html.replace("/*STYLE*/", style).replace("/*SCRIPT*/", script), policy


class _Page:
    def __init__(self, control: ControlPlane, port: int) -> None:
        self.token = secrets.token_urlsafe(24)
        self._control = control
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._html, policy = _document()
        self._headers = {
            "Content-Security-Policy": policy,
            "Cache-Control": "no-store",
            "Referrer-Policy": "no-referrer",
            "X-Content-Type-Options": "nosniff",
        }
        self._colours = Colours()
        self._frame, self._frame_revision, self._frame_time, self._frame_work = "", -1, 0.0, 0.0

    def application(self) -> web.Application:
        app = web.Application(middlewares=[self._guard], client_max_size=_MAX_BODY_BYTES)
        app.on_response_prepare.append(self._add_headers)
        app.router.add_get("/", self._page)
        app.router.add_get("/view", self._stream, allow_head=False)
        for path in ACTIONS:
            app.router.add_post(path, self._act)
        return app

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site's name that resolves to loopback must not reach the page.
        if request.headers.get("Host") not in self._hosts:
            raise web.HTTPForbidden(text="This page answers only to 127.0.0.1 and localhost.")
        # A browser lets any site read from a WebSocket, and only says which site asks.
        if request.headers.get("Origin") not in (None, f"http://{request.host}"):
            raise web.HTTPForbidden(text="This page answers no other site.")
        if not secrets.compare_digest(request.query.get("token", "").encode(errors="replace"), self.token.encode()):
            raise web.HTTPUnauthorized(text="Open the whole address that podplan sandbox printed, with its token.")
        try:
            return await handler(request)
        except (msgspec.DecodeError, UnicodeError, RecursionError, web.RequestPayloadError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except ApiError as error:
            return web.Response(status=error.code, text=error.message)

    async def _add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(self._headers)

    async def _page(self, _: web.Request) -> web.Response:
        return web.Response(text=self._html, content_type="text/html")

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        """Each frame is the whole view, so a slow reader skips frames. An empty one shows that the sandbox runs.

        A browser opens six HTTP connections to a host at most, and does not count WebSockets among them.
        """
        channel = web.WebSocketResponse(compress=False, max_msg_size=_MAX_BODY_BYTES)
        if not channel.can_prepare(request):
            return await self._event_stream(request)
        await channel.prepare(request)
        sent = ""
        with suppress(ConnectionError):
            while not channel.closed:
                frame = self._current_frame()
                await channel.send_str("" if frame == sent else frame)
                sent = frame
                with suppress(TimeoutError):
                    await channel.receive(_FRAME_SECONDS)
        return channel

    async def _event_stream(self, request: web.Request) -> web.StreamResponse:
        """The same frames as server-sent events, for a script that follows the view."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        sent = ""
        with suppress(ConnectionError):
            while True:
                if (frame := self._current_frame()) != sent:
                    await response.write(f"data: {frame}\n\n".encode())
                    sent = frame
                await asyncio.sleep(_FRAME_SECONDS)
        return response

    def _current_frame(self) -> str:
        rest = _REST_PER_WORK * self._frame_work
        if self._frame_revision == self._control.api.revision:
            rest = max(_IDLE_SECONDS, _IDLE_REST_PER_WORK * self._frame_work)
        if time.monotonic() >= self._frame_time + rest:
            start = time.process_time()
            self._frame_revision = self._control.api.revision
            self._frame = msgspec.json.encode(view_of(self._control, self._colours)).decode()
            self._frame_time, self._frame_work = time.monotonic(), time.process_time() - start
        return self._frame

    async def _act(self, request: web.Request) -> web.Response:
        msgspec.json.decode(await request.read(), type=ACTIONS[request.path]).take(self._control)
        self._control.wake()
        return web.Response(status=204)


@asynccontextmanager
async def serve_page(control: ControlPlane) -> AsyncIterator[str]:
    """Yields the page's address, which holds its token."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        page = _Page(control, port)
        runner = web.AppRunner(
            page.application(),
            logger=_log,
            access_log=None,
            auto_decompress=False,
            max_field_size=_MAX_HEADER_BYTES,
            handler_cancellation=True,
            shutdown_timeout=0.05,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://127.0.0.1:{port}/?token={page.token}"
        finally:
            await runner.cleanup()
