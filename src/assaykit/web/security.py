"""Stands before every route, so that a new one is closed without doing anything."""

from urllib.parse import parse_qsl, urlencode

from starlette.datastructures import FormData, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from assaykit.web.access import Access, same

OPEN_PATHS = ("/health", "/login", "/login/login.css", "/login/login.js")
MOST_BODY_BYTES = 4 * 2**20
_MOST_LOGIN_BYTES = 8 * 2**10
_MOST_FIELDS = 2000
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # under `no-referrer`, a form's own Origin would be null
    "x-content-type-options": "nosniff",
}


class Security:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope, receive)
        try:
            unread = [{"type": "http.request", "body": await self._admit(request)}]
        except HTTPException as refusal:
            return await _refused(request, refusal)(scope, receive, with_headers)
        except ClientDisconnect:
            return None

        async def replayed() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replayed, with_headers)

    async def _admit(self, request: Request) -> bytes:
        """Returns the body, none of which is read before the sender is known."""
        access, headers = self._access, request.headers
        if not access.knows_host(host := headers.get("host", "")):
            raise HTTPException(400, "This server does not answer to that name; start it with --allow-host NAME.")
        is_open, changes = request.scope["path"] in OPEN_PATHS, request.method not in ("GET", "HEAD")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and access.is_token(token)
        session = request.cookies.get(cookie_name(request), "")
        if not (is_open or has_token or access.is_session(session)):
            raise HTTPException(401, "Log in, or send the token as `Authorization: Bearer TOKEN`.")
        trusted = (None, f"http://{host}", f"https://{host}", *(access.origins if has_token else ()))
        if changes and headers.get("origin") not in trusted:
            raise HTTPException(403, "This request came from another site. A proxy must pass on the Host header.")

        body = await _body(request, _MOST_LOGIN_BYTES if is_open else MOST_BODY_BYTES)
        is_form = headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
        request.state.form = form = _form(body if is_form else b"")
        request.state.csrf = csrf = access.csrf_token(session)
        if changes and not (is_open or has_token or same(str(form.get("csrf", "")), csrf)):
            raise HTTPException(403, "This form is out of date. Go back, reload the page and send it again.")
        return body


def cookie_name(request: Request) -> str:
    """A host's cookies go to all of its ports, and two projects may be served at once."""
    _, colon, port = request.headers["host"].rpartition(":")
    return f"assaykit-{port}" if colon and port.isdecimal() else "assaykit"


def is_api(request: Request) -> bool:
    return bool(request.scope["path"].startswith(("/api/", "/openapi.json")))


async def _body(request: Request, most: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, f"The request is larger than {most:,} bytes.")
    return bytes(body)


def _form(body: bytes) -> FormData:
    try:
        fields = parse_qsl(body.decode(), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise HTTPException(400, "The form cannot be read. Reload the page and send it again.") from None
    return FormData([(name, value.replace("\r\n", "\n")) for name, value in fields])  # browsers send each break as CRLF


def _refused(request: Request, refusal: HTTPException) -> Response:
    status = refusal.status_code
    if status == 401 and request.method == "GET" and request.headers.get("accept", "").startswith("text/html"):
        wanted = (request.scope["raw_path"] + b"?" + request.scope["query_string"]).decode("latin-1").rstrip("?")
        return RedirectResponse("/login" + ("" if wanted == "/" else "?" + urlencode({"next": wanted})), 303)
    headers = {"www-authenticate": "Bearer"} if status == 401 else {}
    if is_api(request):
        return JSONResponse({"detail": refusal.detail}, status, headers)
    return PlainTextResponse(refusal.detail, status, headers)
