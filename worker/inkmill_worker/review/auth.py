"""Who may ask: this machine's user or the holder of the token, and never another web site through their browser."""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import secrets
from urllib.parse import urlsplit

from flask import Flask, abort, redirect, request
from werkzeug import Response

from inkmill.errors import UsageError

_SHORTEST_TOKEN = 12
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def token_for(host: str, given: str | None) -> str | None:
    if given and len(given) < _SHORTEST_TOKEN:
        raise UsageError(f"A token needs at least {_SHORTEST_TOKEN} characters. Leave it out to have one made up.")
    return given or (None if is_loopback(host) else secrets.token_urlsafe(24))


def protect(app: Flask, token: str | None) -> None:
    proof = _digest(token or "")
    # Cookies are shared by all the ports of a host, so each token has its own.
    cookie = f"inkmill-{_digest(proof)[:8]}"

    @app.before_request
    def admit() -> Response | None:
        # Another site's name that resolves to this machine would pass for the same origin.
        if not token and not is_loopback(urlsplit(f"//{request.host}").hostname):
            abort(403, "Open this page as localhost or 127.0.0.1, or start the server with a token.")
        opening = request.path == "/" and request.method == "GET"
        origin, site = request.origin, request.headers.get("Sec-Fetch-Site")
        foreign = site not in ("same-origin", "none") if site else origin and origin.partition("://")[2] != request.host
        if foreign and not opening:
            abort(403, "Requests from other web sites are refused.")
        if not token:
            return None
        if opening and hmac.compare_digest(_digest(request.args.get("token", "")), proof):
            response = redirect("./", 303)
            response.set_cookie(cookie, proof, httponly=True, samesite="Lax")
            return response
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        shown = (_digest(bearer), request.cookies.get(cookie, ""))
        if not any(hmac.compare_digest(each.encode(), proof.encode()) for each in shown):
            abort(401, "Open the link that `inkmill review` printed, with its token.")
        return None

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
