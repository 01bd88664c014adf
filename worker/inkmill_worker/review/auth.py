"""Who may ask: the holder of the token, and never another web site through their browser."""

from __future__ import annotations

import hashlib
import hmac
import secrets
from pathlib import Path

from flask import Flask, abort, redirect, request
from werkzeug import Response

from inkmill.errors import UsageError

_SHORTEST_TOKEN = 12
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def token_for(given: str | None) -> str:
    """There is always one, since anyone who is logged in to the machine can reach its ports."""
    if given and len(given) < _SHORTEST_TOKEN:
        raise UsageError(f"A token needs at least {_SHORTEST_TOKEN} characters. Leave it out to have one made up.")
    return given or secrets.token_urlsafe(24)


def protect(app: Flask, token: str) -> None:
    proof = _digest(token)
    # Cookies are shared by all the ports of a host, so each token has its own.
    cookie = f"inkmill-{_digest(proof)[:8]}"

    @app.before_request
    def admit() -> Response | None:
        opening = request.path == "/" and request.method == "GET"
        if _is_from_another_site() and not opening:
            abort(403, "Requests from other web sites are refused.")
        if opening and hmac.compare_digest(_digest(request.args.get("token", "").strip()), proof):
            response = redirect("./", 303)
            response.set_cookie(cookie, proof, httponly=True, samesite="Lax")
            return response
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        shown = (_digest(bearer), request.cookies.get(cookie, ""))
        if any(hmac.compare_digest(each.encode(), proof.encode()) for each in shown):
            return None
        if not opening and request.accept_mimetypes.best != "text/html":
            abort(401, "Open the link that `inkmill review` printed, with its token.")
        return Response(Path(__file__).with_name("token.html").read_bytes(), 401, mimetype="text/html")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _is_from_another_site() -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    # No other site can make a browser send this header, so a proxy's word for the host can be taken.
    hosts = (request.host, *request.headers.get("X-Forwarded-Host", "").replace(",", " ").split())
    return bool(request.origin) and str(request.origin).partition("://")[2] not in hosts


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
