"""Keeps the index abreast of a job and its corrections."""

from __future__ import annotations

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import groupby

from inkmill.errors import InkmillError, UsageError
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill_worker.corrections.applying import corrected_document, corrected_page
from inkmill_worker.corrections.edits import SourcePageKey, review_of
from inkmill_worker.corrections.ledger import Ledger
from inkmill_worker.job import tables
from inkmill_worker.job.fragments import Fragment
from inkmill_worker.results import Document, Results
from inkmill_worker.search.cache import Database, cache_folder
from inkmill_worker.search.phrases import streams_of
from inkmill_worker.search.records import Content, Place, contents_of, places_of

TAIL = 24
"""A page's row ends with this many tokens of the pages that follow, less one, so that a phrase may run on."""
TAIL_PAGES = 4
SEAM = " | "
"""Stands between a page's own tokens and its tail. It is no token itself."""
_PART = 1 << 32
"""A page's id is its part's number times this, plus its place in the part."""
_ATTEMPTS = 3
_FACTS = Content._fields[:-2]
_RUNS_ACROSS_FILES = ("books", "print")
_VERDICT_RISKS = {"needs_review": 2.0, "no_signature_block": 0.3, "unreadable": 0.3}
# The file's name holds a digest of this text, so a new version here makes a new index.
_SCHEMA = """
-- version 1
CREATE TABLE IF NOT EXISTS parts (part INTEGER PRIMARY KEY, signature);
CREATE TABLE IF NOT EXISTS pages (
    id INTEGER PRIMARY KEY, document, number, volume, file, source_page, size, version, error,
    status, label, flags, rotation, confidence, weakest, doubts, risk,
    stamp DEFAULT '', checked DEFAULT 0, applied DEFAULT 0, set_aside DEFAULT 0);
CREATE INDEX IF NOT EXISTS pages_by_name ON pages (document, number);
CREATE INDEX IF NOT EXISTS pages_by_sheet ON pages (file, source_page);
CREATE INDEX IF NOT EXISTS pages_by_volume ON pages (volume);
CREATE INDEX IF NOT EXISTS pages_by_risk ON pages (risk DESC, id);
CREATE INDEX IF NOT EXISTS pages_edited ON pages (stamp) WHERE stamp != '';
CREATE INDEX IF NOT EXISTS pages_failed ON pages (error) WHERE error IS NOT NULL;
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, units);
CREATE TABLE IF NOT EXISTS measures (id INTEGER PRIMARY KEY, measures);
CREATE VIRTUAL TABLE IF NOT EXISTS phrases USING fts5 (printed, running, margin, tokenize=ascii, columnsize=0);
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY, document UNIQUE, pages, failed, doubts, worst, risk, settled,
    predicted, verdict, reason, lot);
CREATE INDEX IF NOT EXISTS documents_by_risk ON documents (settled, risk DESC, id);
CREATE INDEX IF NOT EXISTS documents_by_lot ON documents (lot) WHERE predicted = 'signed';
"""
_DOCUMENTS = -1
"""The row of `parts` that tells what `documents` was made from."""
_SUMMARISE = """
INSERT OR REPLACE INTO documents (id, document, pages, failed, doubts, worst, risk, settled)
SELECT min(id), document, count(*), count(error), sum(doubts),
    (SELECT number FROM pages AS own WHERE own.document = pages.document ORDER BY +risk DESC, id LIMIT 1),
    avg(risk) + 0.1 * max(risk), min(checked OR status != 'ok')
FROM pages {} GROUP BY document"""


class Index:
    """Threads may share one, and processes may share its file."""

    def __init__(self, dest: str) -> None:
        self.results = Results(dest)
        self.ledger = Ledger(self.results.store)
        self.folder = cache_folder(self.results.store.address)
        self.db = Database(self.folder, "index", _SCHEMA)
        self.generation = time.time_ns() // 1_000_000
        """Grows with every change that this object makes or learns of, and from one server to the next."""
        self._seen: int | None = None
        self._streams = lru_cache(2 * TAIL_PAGES + 2)(streams_of)

    def sync(self, report: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Index what is new, and `report` the pages done of those to do. An interruption loses one part at most."""
        for _ in range(_ATTEMPTS):
            try:
                return self._sync(report)
            except FileNotFoundError as error:
                missing = error.filename or error  # A running job has moved these rows into the tables.
        raise InkmillError(f"{missing} is gone. If the job is running, try again; otherwise run it again.")

    def _sync(self, report: Callable[[int, int], None]) -> None:
        now = Results(self.results.store.address)
        if (now.revision, now.job.plan.started) != (self.results.revision, self.results.job.plan.started):
            self.results, self._seen = now, None
            vars(self).pop("pipeline", None)
        plan = now.job.plan
        parts = {part: list(group) for part, group in groupby(now.fragments, lambda piece: piece.part)}
        sizes = {part: sum(piece.length for piece in pieces) for part, pieces in parts.items()}
        wanted = {part: f"{plan.id} {plan.started} {size}" for part, size in sizes.items()}
        known = dict(self.db("SELECT * FROM parts WHERE part >= 0").fetchall())
        stale = sorted(part for part in wanted.keys() | known.keys() if wanted.get(part) != known.get(part))
        total, done = sum(sizes.get(part, 0) for part in stale), 0
        # Pages can move from one part to another, so an earlier plan's all go first.
        for part in [part for part in stale if part in known and not known[part].startswith(f"{plan.id} ")]:
            with self.db.writing():
                self._drop(part)
        for part in stale:
            with self.db.writing() as db:
                if self.db.value("SELECT signature FROM parts WHERE part = ?", [part]) != wanted.get(part):
                    self._drop(part)
                    for count in self._add(db, part, parts.get(part, [])):
                        report(done := done + count, total)
                    db.executemany("INSERT INTO parts VALUES (?, ?)", [(part, wanted[part])] if part in wanted else [])
            self.catch_up()
            time.sleep(0.005)  # Lets in a correction that waits to be written.
        if self.db.value("SELECT signature FROM parts WHERE part = ?", [_DOCUMENTS]) is None:
            with self.db.writing() as db:
                self._summarise_all(db)
            self.generation += 1
        self.catch_up()

    def catch_up(self) -> None:
        """Index the pages whose corrections have changed."""
        self.ledger.refresh()
        if self._seen == self.ledger.head:
            return
        with self.db.writing() as db:
            self.ledger.refresh()  # Another process may have indexed later ones while this one waited.
            head, sheets = self.ledger.head, self.ledger.sheets_changed_since(self._seen or 0)
            if self._seen is None:
                sheets.update(map(tuple, db.execute("SELECT file, source_page FROM pages WHERE stamp != ''")))
            stale = [
                (row, stamp)
                for sheet in sheets
                for row in db.execute("SELECT * FROM pages WHERE file = ? AND source_page = ?", sheet)
                if (stamp := self._stamp(sheet)) != row["stamp"]
            ]
            stale.sort(key=lambda entry: entry[0]["id"])
            for row, stamp in stale:
                self._correct(db, row, stamp)
            self._link(db, {earlier for row, _ in stale for earlier in self._reaching(row["id"], row["volume"])})
            for document in dict.fromkeys(row["document"] for row, _ in stale):
                self._summarise(db, document)
            self._seen = head
        self.generation += 1

    @cached_property
    def pipeline(self) -> Pipeline:
        return self.results.load_pipeline()

    def row(self, document: str, number: int) -> sqlite3.Row:
        row: sqlite3.Row = self.db(
            "SELECT * FROM pages WHERE document = ? AND number = ?", [document, number]
        ).fetchone()
        if row is None:
            raise UsageError(f"The results have no page {number} of {document}, or it is not indexed yet.")
        return row

    def page(self, row: sqlite3.Row) -> Page:
        """With its corrections."""
        return corrected_page(self.ledger, self.results.page(row["document"], row["number"]), sheet_of(row))

    def pages(self, document: str) -> list[tuple[Page, SourcePageKey]]:
        sheets = [(page, sheet_of(self.row(document, page.number))) for page in self.results.pages(document)]
        return [(corrected_page(self.ledger, page, sheet), sheet) for page, sheet in sheets]

    def following(self, page: int, volume: str) -> Iterator[sqlite3.Row]:
        """The pages that a phrase may run on to."""
        query = "SELECT id, document, number, error, units FROM pages JOIN texts USING (id) WHERE volume = ? AND id > ?"
        for row in self.db(f"{query} ORDER BY id LIMIT {TAIL_PAGES}", [volume, page]):
            if row["error"]:
                return
            yield row

    def _reaching(self, page: int, volume: str) -> list[int]:
        """The page, and those whose tails may hold some of it."""
        query = f"SELECT id FROM pages WHERE volume = ? AND id <= ? ORDER BY id DESC LIMIT {TAIL_PAGES + 1}"
        return [row[0] for row in self.db(query, [volume, page])]

    def _drop(self, part: int) -> None:
        for table in ("pages", "texts", "measures", "phrases"):
            self.db(f"DELETE FROM {table} WHERE rowid >= ? AND rowid < ?", [part * _PART, (part + 1) * _PART])
        self.db("DELETE FROM parts WHERE part IN (?, ?)", [part, _DOCUMENTS])
        self._seen = None

    def _add(self, db: sqlite3.Connection, part: int, pieces: Sequence[Fragment]) -> Iterator[int]:
        """Yields the number of pages in each step."""
        first, columns = part * _PART, ("id", *Place._fields, *_FACTS)
        for rows in (rows for piece in pieces for rows in piece.rows(0, piece.length)):
            places = list(places_of(rows, self.results.pipeline in _RUNS_ACROSS_FILES))
            ids, contents = range(first, first := first + len(places)), list(contents_of(rows))
            db.executemany(
                f"INSERT INTO pages ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
                [(at, *place, *content[:-2]) for at, place, content in zip(ids, places, contents, strict=True)],
            )
            self._store(db, zip(ids, contents, strict=True))
            self._link(db, {*ids, *self._reaching(ids[0] - 1, places[0].volume)})
            yield len(places)

    def _store(self, db: sqlite3.Connection, contents: Iterable[tuple[int, Content]]) -> None:
        for page, content in contents:
            db.execute("REPLACE INTO texts VALUES (?, ?)", [page, content.units])
            db.execute("REPLACE INTO measures VALUES (?, ?)", [page, content.measures])

    def _link(self, db: sqlite3.Connection, pages: Iterable[int]) -> None:
        """Write the rows of `phrases` for these pages."""
        changed = []
        for page in sorted(pages):
            volume, units = db.execute(
                "SELECT volume, units FROM pages JOIN texts USING (id) WHERE id = ?", [page]
            ).fetchone()
            *streams, margin = self._streams(units)
            tails: list[list[str]] = [[] for _ in streams]
            for later in self.following(page, volume) if streams[0] else ():
                tails = [tail + more[:TAIL] for tail, more in zip(tails, self._streams(later["units"]), strict=False)]
                if min(map(len, tails)) >= TAIL:
                    break
            printed, running = (
                " ".join(own) + SEAM + " ".join(tail[: TAIL - 1]) if own else ""
                for own, tail in zip(streams, tails, strict=True)
            )
            values = printed, "" if running == printed else running, " ".join(margin)
            if values != tuple(db.execute("SELECT * FROM phrases WHERE rowid = ?", [page]).fetchone() or ("", "", "")):
                changed.append((page, *values))
        db.executemany("REPLACE INTO phrases (rowid, printed, running, margin) VALUES (?, ?, ?, ?)", changed)

    def _stamp(self, sheet: tuple[str, int]) -> str:
        actions = [self.ledger.actions[number].id for number, _ in self.ledger.edits_of(sheet)]
        return hashlib.sha256("".join(actions).encode()).hexdigest()[:16] if actions else ""

    def _correct(self, db: sqlite3.Connection, row: sqlite3.Row, stamp: str) -> None:
        page = self.page(row)
        (content,) = contents_of(tables.rows_of([page], [tables.Origin("", 0, None, "")], [{}]))
        review = {"checked": False, "applied": 0, "set_aside": 0} | (review_of(page.details) or {})
        values = dict(zip(_FACTS, content, strict=False)) | review | {"stamp": stamp}
        if review["checked"]:
            values |= {"risk": 0, "doubts": 0}
        db.execute(
            f"UPDATE pages SET {', '.join(f'{name} = :{name}' for name in values)} WHERE id = {row['id']}", values
        )
        self._store(db, [(row["id"], content)])

    def _summarise_all(self, db: sqlite3.Connection) -> None:
        db.execute("DELETE FROM documents")
        db.execute(_SUMMARISE.format(""))
        if self.results.pipeline not in _RUNS_ACROSS_FILES:
            for document in self.results.documents():
                self._judge(db, document, document.verdict)
            for (name,) in db.execute("SELECT DISTINCT document FROM pages WHERE stamp != ''").fetchall():
                self._summarise(db, name)
        db.execute("REPLACE INTO parts VALUES (?, '')", [_DOCUMENTS])

    def _summarise(self, db: sqlite3.Connection, name: str) -> None:
        query = "SELECT document, pages, failed, predicted FROM documents WHERE document = ?"
        before = db.execute(query, [name]).fetchone()
        db.execute(_SUMMARISE.format("WHERE document = ?"), [name])
        if before and before["predicted"]:
            predicted, pages = Document(*before), self.pages(name)
            document = corrected_document(self.ledger, predicted, pages, self.pipeline.judge)
            if document is predicted:
                document = predicted._replace(reason=self.pipeline.judge([page for page, _ in pages]).reason)
            self._judge(db, document, predicted.verdict)

    def _judge(self, db: sqlite3.Connection, document: Document, predicted: str | None) -> None:
        """A contract wrongly called signed costs the most, so doubt about one of those counts double."""
        if document.verdict is None:
            return
        weakest = self.db.value("SELECT min(weakest) FROM pages WHERE document = ?", [document.document])
        doubt = (0 if weakest is None else 1 - weakest) * (2 if document.verdict == "signed" else 1)
        lot = hashlib.sha256(f"{self.results.job.plan.id} {document.document}".encode()).digest()[:8]
        settled = (review_of(document.details) or {}).get("settled", False)
        db.execute(
            "UPDATE documents SET (predicted, verdict, reason, risk, settled, lot) = (?, ?, ?, ?, ?, ?)"
            " WHERE document = ?",
            [
                predicted,
                document.verdict,
                document.reason,
                _VERDICT_RISKS.get(document.verdict, 0) + doubt,
                settled,
                lot,
                document.document,
            ],
        )


def sheet_of(row: sqlite3.Row) -> SourcePageKey:
    return SourcePageKey(row["file"], row["source_page"], row["size"], row["version"])
