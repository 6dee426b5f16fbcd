"""Access control against other sites in the same browser and other users of the machine."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; media-src 'self' blob:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    """Rejects a request unless its Host, Origin and token are the studio's.

    Args:
        app: The application to protect.
        port: The port that the Host header must name.
        token: The first segment of every path. A cookie would be sent to the host's other ports.
        single_use_token: Redirects to `token` once. It is for the browser's command line, which
            other users can read.
    """

    def __init__(self, app: ASGIApp, port: int, token: str, single_use_token: str) -> None:
        self._app, self._token = app, token
        self._single_use_token: str | None = single_use_token
        port_suffix = "" if port == 80 else f":{port}"
        self._allowed_hosts = {f"127.0.0.1{port_suffix}", f"localhost{port_suffix}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        app = self._app
        if reason := self._find_rejection_reason(scope):
            app = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
        elif self._has_single_use_token(scope):
            app, self._single_use_token = RedirectResponse(f"/{self._token}/", 303), None
        await app(scope, receive, send_with_headers)

    def _find_rejection_reason(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if host not in self._allowed_hosts:
            return "The studio accepts requests only at 127.0.0.1 and localhost, on its own port."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The studio accepts requests only from its own page."
        if not (_has_token(scope, self._token) or self._has_single_use_token(scope)):
            return "Open the full address that `yeanay studio` printed. It changes at every start."
        return None

    def _has_single_use_token(self, scope: Scope) -> bool:
        token = self._single_use_token
        return scope["type"] == "http" and bool(token and _has_token(scope, token))


def _has_token(scope: Scope, token: str) -> bool:
    first_segment = scope["path"].removeprefix("/").partition("/")[0]
    return secrets.compare_digest(first_segment.encode(errors="replace"), token.encode())
