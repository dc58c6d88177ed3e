"""Who may talk to the server: no other web site's page, and nobody without the login when there is one."""

import re
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from voicekiln.serving.addresses import is_loopback

# What the login form needs, and the address at which Gradio checks that it has started. Gradio guards its routes
# one by one and leaves some open, so all the rest is refused here.
BEFORE_LOGIN = re.compile(r"/(login/?|theme\.css|favicon\.ico|gradio_api/startup-events|(assets|static|svelte)/.*)?")
FETCHES_FROM_ELSEWHERE = re.compile(r"/gradio_api/(proxy=|file[=/]\s*\w+://)")
NO_FRAMING = (b"x-frame-options", b"DENY")  # or another site could lay its own buttons over ours


class Guard:
    """ASGI middleware. `proxied` admits any host name, as a tunnel or proxy needs; it is safe only with a login."""

    def __init__(self, app: ASGIApp, *, login: bool, proxied: bool) -> None:
        self.app, self.login, self.proxied = app, login, proxied

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, path = Request(scope), scope["path"]
        if refusal := self._refusal(request):
            return await PlainTextResponse(refusal, 403)(scope, receive, send)
        stranger = self.login and await request.app.get_current_user(request) is None
        if stranger and not BEFORE_LOGIN.fullmatch(path):
            return await PlainTextResponse("Log in first.", 401)(scope, receive, send)

        async def amended(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), NO_FRAMING]
                if stranger and path == "/":  # the login form, which a browser shows all the same
                    message["status"] = 401
            await send(message)

        await self.app(scope, receive, amended)

    def _refusal(self, request: Request) -> str | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1, and its pages then count as ours.
        if not self.proxied and not is_loopback(re.sub(r":\d+$", "", host)):
            return "Voicekiln answers only at localhost. To use another name, start it with --host or --auth."
        site = headers.get("sec-fetch-site")
        follows_link = request.method == "GET" and path == "/" and headers.get("sec-fetch-dest") == "document"
        if (site in ("cross-site", "same-site") and not follows_link) or not self._own_origin(request):
            return "Voicekiln does not take requests from other sites' pages."
        if FETCHES_FROM_ELSEWHERE.match(path):
            return "Voicekiln does not fetch files from other addresses."
        return None

    def _own_origin(self, request: Request) -> bool:
        headers = request.headers
        if "origin" not in headers or (self.proxied and headers.get("sec-fetch-site") == "same-origin"):
            return True
        names = [headers.get("host"), headers.get("x-forwarded-host") if self.proxied else None]
        try:
            return urlsplit(headers["origin"]).netloc in filter(None, names)
        except ValueError:
            return False
