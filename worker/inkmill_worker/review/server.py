"""The routes. A request names a document and a page of the job, never a path."""

from __future__ import annotations

import base64
import ctypes
import gc
import logging
import platform
import socket
import sqlite3
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import quote

import pyarrow as pa
import waitress
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from inkmill.editing.edits import Conflict, Question
from inkmill.errors import InkmillError, PageError, SetupError, UsageError
from inkmill_worker.review import editing, forms, pages, signatures
from inkmill_worker.review.auth import protect, token_for
from inkmill_worker.review.books.characters import Characters, VolumeSection
from inkmill_worker.review.books.crops import Crops
from inkmill_worker.review.pictures import Pictures
from inkmill_worker.review.refresher import Refresher
from inkmill_worker.review.requests import PageChange, ViewedVersion, box_from, typed
from inkmill_worker.review.rereading import Rereader
from inkmill_worker.search.finding import MOST_COUNTED, Query, count_pages, search
from inkmill_worker.search.index import Index, Reread

_LARGEST_REQUEST = 16 << 20
_HITS, _PICTURES, _LONGEST_NAME = 40, 400, 80
_M_ARENA_MAX = -8
_ALLOCATIONS_PER_COLLECTION = 200_000
"""Pages are made of many small tuples, and at the usual rate collecting takes a third of the time."""
_STATUSES = {
    Conflict: (409, "conflict"),
    Reread: (409, "reread"),
    Question: (409, "question"),
    UsageError: (400, "mistake"),
    PageError: (404, "scan"),
    InkmillError: (503, "unavailable"),
}
Json = dict[str, Any]
T = TypeVar("T")


def serve(dest: str, host: str, port: int, token: str | None, announce: Callable[[str], None]) -> None:
    _share_memory_between_threads()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    token, index = token_for(token), Index(dest)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
    app = make_app(index, token)
    shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    announce(f"http://{shown}:{listener.getsockname()[1]}/?token={quote(token, safe='')}")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    waitress.serve(
        app,
        sockets=[listener],
        threads=12,
        max_request_body_size=_LARGEST_REQUEST,
        ident="inkmill",
        clear_untrusted_proxy_headers=False,
    )


def make_app(index: Index, token: str) -> Flask:
    app, pictures, rereader = Flask(__name__), Pictures(index), Rereader(index)
    protect(app, token)
    _answer_errors(app)
    _route_views(app, index, Refresher(index), rereader)
    _route_changes(app, index)
    _route_forms(app, index, pictures, rereader)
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
        status, kind = next(_STATUSES[known] for known in type(error).__mro__ if known in _STATUSES)
        answers = {"answers": error.answers} if isinstance(error, Question) else {}
        return {"error": str(error), "kind": kind, **answers}, status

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


def _view(app: Flask, index: Index, name: str, view: Callable[[], Json]) -> None:
    """The answer says which plan and corrections it shows, so that a change or picture can be held against that."""

    def answer() -> Json:
        seen = ViewedVersion(index.plan, index.indexed_head)
        return view() | {"plan": seen.plan, "seen": str(seen)}

    app.add_url_rule(f"/api/{name}", name, answer)


def _route_views(app: Flask, index: Index, refresher: Refresher, rereader: Rereader) -> None:
    overview = lru_cache(1)(lambda _generation, _state: pages.overview(index))

    app.add_url_rule("/", "home", lambda: app.send_static_file("index.html"))

    def find() -> Json:
        query, hits = Query(request.args["q"], bool(request.args.get("exact")), index.by_character), []
        for page, found in search(index, query, _number("after", -1)):
            hits += [hit._asdict() | {"spans": [span._asdict() for span in hit.spans]} for hit in found]
            if len(hits) >= _HITS:
                count = count_pages(index, query)
                return {"hits": hits, "after": page, "pages": count, "more": count == MOST_COUNTED}
        return {"hits": hits}

    def history() -> list[Json]:
        return pages.history(index, _number("before", 2**62), bool(request.args.get("set_aside")))

    views: dict[str, Callable[[], Json]] = {
        "state": lambda: refresher.state() | {"rereading": rereader.state()},
        "overview": lambda: overview(index.generation, refresher.state()["status"]["state"]),
        "pages": lambda: pages.listing(index, request.args, _number("start")),
        "page": lambda: pages.page_view(index, *_page()),
        "contracts": lambda: signatures.queue(index, request.args.get("verdict", ""), request.args.get("name", "")),
        "audit": lambda: signatures.audit(index),
        "contract": lambda: signatures.contract(index, request.args["document"]),
        "search": find,
    }
    for name, view in views.items():
        _view(app, index, name, view)
    app.add_url_rule("/api/history", "history", history)


def _route_changes(app: Flask, index: Index) -> None:
    def by() -> str:
        return typed(_sent("by", str, ""), _LONGEST_NAME)

    def seen() -> ViewedVersion | None:
        return ViewedVersion.parse(sent, _sent("own", list, [])) if (sent := _sent("seen", str, "")) else None

    @app.post("/api/changes")
    def change() -> Json:
        changes = list(map(PageChange.parse, _sent("changes", list)))
        action, skipped = editing.save(index, changes, by(), seen(), typed(_sent("id", str, ""), _LONGEST_NAME))
        return {"number": action.number, "summary": action.summary, "skipped": skipped, "generation": index.generation}

    @app.post("/api/undo")
    def undo() -> Json:
        action = editing.undo(
            index, _sent("number", int), by(), _sent("restore", bool, False), _sent("answer", str, "")
        )
        return {
            "number": action.number,
            "summary": action.summary,
            "undone": action.undoes,
            "generation": index.generation,
        }


def _route_forms(app: Flask, index: Index, pictures: Pictures, rereader: Rereader) -> None:
    def conventions() -> dict[str, str]:
        return {name: value for name in ("date_order", "decimal_mark") if (value := _sent(name, str, ""))}

    @app.post("/api/enrol")
    def enrol() -> Json:
        index.require_plan(_sent("plan", str, index.plan))
        page = _sent("document", str), _sent("page", int)
        form = forms.enrol_page(index, pictures, *page, _sent("name", str), _sent("boxes", list), conventions())
        rereader.start()
        return form

    @app.post("/api/form")
    def change_form() -> Json:
        form = forms.change_form(index, _sent("name", str), conventions())
        rereader.start()
        return form

    @app.post("/api/reread")
    def reread() -> Json:
        request.get_json()
        forms.folder_of(index)
        rereader.start()
        return rereader.state()


def _route_pictures(app: Flask, index: Index, pictures: Pictures) -> None:
    def row() -> sqlite3.Row:
        """An address that holds a plan never gives the picture of another."""
        index.require_plan(request.args.get("plan", index.plan))
        return index.row(*_page())

    @app.get("/scan")
    def scan() -> Response:
        return _picture(pictures.page(row(), request.args.get("size", "usual")))

    @app.get("/crop")
    def crop() -> Response:
        return _picture(pictures.crop(row(), box_from(request.args.getlist("box", int))))

    @app.get("/evidence")
    def evidence() -> Response:
        row()
        return _picture(index.results.evidence(*_page(), request.args["name"]))


def _route_characters(app: Flask, index: Index, crops: Crops) -> None:
    characters = Characters(index, crops)

    def volume() -> VolumeSection:
        return characters.volume(request.args["volume"], _number("section"))

    app.add_url_rule("/api/volumes", "volumes", lambda: characters.volumes(request.args.get("name", ""), pages.LISTED))
    _view(app, index, "volume", lambda: volume().summary())
    app.add_url_rule("/api/cutting", "cutting", lambda: volume().progress())
    _view(app, index, "character", lambda: volume().crops(request.args["text"]))

    @app.get("/api/glyphs")
    def glyphs() -> dict[str, str]:
        found = crops.pictures(request.args.getlist("id", int)[:_PICTURES])
        return {str(crop): f"data:image/jpeg;base64,{base64.b64encode(data).decode()}" for crop, data in found.items()}

    @app.get("/sample")
    def sample() -> Response:
        index.require_plan(request.args.get("plan", index.plan))
        return _picture(characters.picture(*volume().best_example(request.args["text"])))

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
