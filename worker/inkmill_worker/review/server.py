"""The routes. A request names a document and a page of the job, never a path."""

from __future__ import annotations

import base64
import ctypes
import logging
import platform
import socket
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

import pyarrow as pa
import waitress
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from inkmill.errors import InkmillError, PageError, SetupError, UsageError
from inkmill_worker.review import editing, pages, signatures
from inkmill_worker.review.auth import guard, token_for
from inkmill_worker.review.books.characters import Characters, Volume
from inkmill_worker.review.books.crops import Crops
from inkmill_worker.review.pictures import Pictures
from inkmill_worker.review.refresher import Refresher
from inkmill_worker.search.finding import Query, count_pages, search
from inkmill_worker.search.index import Index

_LARGEST_REQUEST = 16 << 20
_HITS, _PICTURES, _LONGEST_NAME = 40, 400, 80
_M_ARENA_MAX = -8
_STATUSES = {editing.Conflict: 409, UsageError: 400, PageError: 404}
Json = dict[str, Any]
T = TypeVar("T")


def serve(dest: str, host: str, port: int, token: str | None, announce: Callable[[str], None]) -> None:
    _share_memory_between_threads()
    token, index = token_for(host, token), Index(dest)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
    app = make_app(index, token)
    shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    announce(f"http://{shown}:{listener.getsockname()[1]}/" + (f"?token={quote(token, safe='')}" if token else ""))
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    waitress.serve(app, sockets=[listener], threads=12, max_request_body_size=_LARGEST_REQUEST, ident="inkmill")


def make_app(index: Index, token: str | None = None) -> Flask:
    app, pictures = Flask(__name__), Pictures(index)
    guard(app, token)
    _answer_errors(app)
    _route_views(app, index, Refresher(index))
    _route_changes(app, index, pictures)
    _route_pictures(app, index, pictures)
    _route_characters(app, index, Crops(index, pictures))
    return app


def _share_memory_between_threads() -> None:
    """Otherwise each thread keeps, for itself, the most that it has ever used."""
    pa.set_memory_pool(pa.system_memory_pool())
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _answer_errors(app: Flask) -> None:
    @app.errorhandler(InkmillError)
    def ours(error: InkmillError) -> tuple[Json, int]:
        return {"error": str(error)}, _STATUSES.get(type(error), 503)

    @app.errorhandler(FileNotFoundError)
    def gone(error: FileNotFoundError) -> tuple[Json, int]:
        return {"error": "A file of the job is gone. If the job is running, try again."}, 404

    @app.errorhandler(UnicodeEncodeError)
    @app.errorhandler(OverflowError)
    def unfit(error: Exception) -> tuple[Json, int]:
        return {"error": "The request holds a number or a text that no job has."}, 400

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500


def _route_views(app: Flask, index: Index, keeper: Refresher) -> None:
    overview = lru_cache(1)(lambda _generation, _state: pages.overview(index))

    app.add_url_rule("/", "home", lambda: app.send_static_file("index.html"))
    app.add_url_rule("/api/state", "state", keeper.state)
    app.add_url_rule("/api/overview", "overview", lambda: overview(index.generation, keeper.state()["status"]["state"]))
    app.add_url_rule("/api/pages", "pages", lambda: pages.listing(index, request.args, _number("start")))
    app.add_url_rule("/api/page", "page", lambda: pages.page_view(index, *_page()))
    app.add_url_rule("/api/history", "history", lambda: pages.history(index, _number("before", 2**62)))
    app.add_url_rule("/api/contracts", "contracts", lambda: signatures.queue(index, request.args.get("verdict", "")))
    app.add_url_rule("/api/audit", "audit", lambda: signatures.audit(index))
    app.add_url_rule("/api/contract", "contract", lambda: signatures.contract(index, request.args["document"]))

    @app.get("/api/search")
    def find() -> Json:
        query, hits = Query(request.args["q"], bool(request.args.get("exact"))), []
        for page, found in search(index, query, _number("after", -1)):
            hits += [hit._asdict() | {"spans": [span._asdict() for span in hit.spans]} for hit in found]
            if len(hits) >= _HITS:
                return {"hits": hits, "after": page, "pages": count_pages(index, query)}
        return {"hits": hits}


def _route_changes(app: Flask, index: Index, pictures: Pictures) -> None:
    def by() -> str:
        return editing.typed(_sent("by", str, ""), _LONGEST_NAME)

    @app.post("/api/changes")
    def change() -> Json:
        action, skipped = editing.save(index, list(map(editing.Change.parse, _sent("changes", list))), by())
        return {"number": action.number, "summary": action.summary, "skipped": skipped, "generation": index.generation}

    @app.post("/api/undo")
    def undo() -> Json:
        action = index.ledger.undo(_sent("number", int), by(), _sent("restore", bool, False))
        index.catch_up()
        return {"summary": action.summary, "generation": index.generation}

    @app.post("/api/enrol")
    def enrol() -> Json:
        from inkmill_worker.review.forms import enrol_page

        page = _sent("document", str), _sent("page", int)
        return enrol_page(index, pictures, *page, _sent("name", str), _sent("boxes", list))


def _route_pictures(app: Flask, index: Index, pictures: Pictures) -> None:
    @app.get("/scan")
    def scan() -> Response:
        return _picture(pictures.page(index.row(*_page()), request.args.get("size", "usual")))

    @app.get("/crop")
    def crop() -> Response:
        return _picture(pictures.crop(index.row(*_page()), editing.box_from(request.args.getlist("box", int))))

    @app.get("/evidence")
    def evidence() -> Response:
        return _picture(index.results.evidence(*_page(), request.args["name"]))


def _route_characters(app: Flask, index: Index, crops: Crops) -> None:
    characters = Characters(index, crops)

    def volume() -> Volume:
        return characters.volume(request.args["volume"], _number("section"))

    app.add_url_rule("/api/volumes", "volumes", lambda: characters.volumes(request.args.get("name", ""), pages.LISTED))
    app.add_url_rule("/api/volume", "volume", lambda: volume().summary())
    app.add_url_rule("/api/cutting", "cutting", lambda: volume().progress())
    app.add_url_rule("/api/character", "character", lambda: volume().crops(request.args["text"]))

    @app.get("/api/glyphs")
    def glyphs() -> dict[str, str]:
        found = crops.pictures(request.args.getlist("id", int)[:_PICTURES])
        return {str(crop): f"data:image/jpeg;base64,{base64.b64encode(data).decode()}" for crop, data in found.items()}

    @app.get("/glyph")
    def glyph() -> Response:
        return Response(characters.picture(_number("page"), _number("unit")), mimetype="image/jpeg")


def _page() -> tuple[str, int]:
    return request.args["document"], _number("page", 1)


def _number(name: str, default: int = 0) -> int:
    return request.args.get(name, default, int)


def _sent(name: str, kind: type[T], default: T | None = None) -> T:
    """From the body. It must be declared as JSON, which no other site can do without the server's leave."""
    body = request.get_json()
    if not isinstance(body, dict) or not isinstance(value := body.get(name, default), kind):
        raise UsageError(f"The request needs {name!r} as {kind.__name__}.")
    return value


def _picture(data: bytes) -> Response:
    """The browser may keep it, since its address holds the job's plan."""
    kind = "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"
    return Response(data, mimetype=kind, headers={"Cache-Control": "private, max-age=3600"})
