"""Keeps the index abreast of a job and its corrections."""

from __future__ import annotations

import hashlib
import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from inkmill.declarations import Declarations
from inkmill.editing.edits import Conflict, review_of
from inkmill.errors import InkmillError, UsageError
from inkmill.page import Page
from inkmill_worker.corrections.applying import UNREVIEWED, PageEdit
from inkmill_worker.corrections.corrected import Corrected
from inkmill_worker.corrections.ledger import Ledger
from inkmill_worker.corrections.scans import ScanMatch, SourcePageKey
from inkmill_worker.job import tables
from inkmill_worker.job.fragments import Fragment
from inkmill_worker.results import DocumentResult, Results
from inkmill_worker.search import documents
from inkmill_worker.search.cache import Database, cache_folder
from inkmill_worker.search.phrase_rows import PhraseRows
from inkmill_worker.search.records import IndexedContent, PagePosition, contents_of, places_of, with_readings

_PART = 1 << 32
"""A page's id is its part's number times this, plus its place in the part."""
_ATTEMPTS = 3
_FACTS = IndexedContent._fields[:-3]
_PAGES_AT_ONCE = 256
# The file's name holds a digest of this text, so a new version here makes a new index.
_SCHEMA = """
-- version 2
CREATE TABLE IF NOT EXISTS parts (part INTEGER PRIMARY KEY, signature);
CREATE TABLE IF NOT EXISTS pages (
    id INTEGER PRIMARY KEY, document, number, volume, file, source_page, size, version, digest, error,
    status, label, flags, rotation, confidence, weakest, doubts, risk,
    stamp DEFAULT '', checked DEFAULT 0, applied DEFAULT 0, set_aside DEFAULT 0, reasons);
CREATE INDEX IF NOT EXISTS pages_by_name ON pages (document, number);
CREATE INDEX IF NOT EXISTS pages_by_file ON pages (file, source_page);
CREATE INDEX IF NOT EXISTS pages_by_digest ON pages (digest, source_page);
CREATE INDEX IF NOT EXISTS pages_by_volume ON pages (volume);
CREATE INDEX IF NOT EXISTS pages_by_risk ON pages (risk DESC, id);
CREATE INDEX IF NOT EXISTS pages_edited ON pages (stamp) WHERE stamp != '';
CREATE INDEX IF NOT EXISTS pages_failed ON pages (error) WHERE error IS NOT NULL;
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, units);
CREATE TABLE IF NOT EXISTS measures (id INTEGER PRIMARY KEY, measures);
CREATE TABLE IF NOT EXISTS readings (id INTEGER PRIMARY KEY, readings);
CREATE VIRTUAL TABLE IF NOT EXISTS phrases USING fts5 (printed, running, margin, tokenize=ascii, columnsize=0);
CREATE TABLE IF NOT EXISTS documents (
    id INTEGER PRIMARY KEY, document UNIQUE, pages, failed, doubts, worst, risk, settled,
    predicted, verdict, reason, ruled, lot, parties);
CREATE INDEX IF NOT EXISTS documents_by_risk ON documents (settled, risk DESC, id);
CREATE INDEX IF NOT EXISTS documents_by_lot ON documents (predicted, lot);
"""
_DOCUMENTS = -1
"""The row of `parts` that tells what `documents` was made from."""
_WHOLE_ROWS = "SELECT * FROM pages JOIN texts USING (id) JOIN measures USING (id) JOIN readings USING (id)"


class Reread(Conflict):
    def __init__(self) -> None:
        super().__init__("The job has been run again since this was shown. Look at it once more.")


class Index:
    """Threads may share one, and processes may share its file."""

    def __init__(self, dest: str) -> None:
        results = Results(dest)
        self.ledger = Ledger(results.store)
        self.folder = cache_folder(results.store.address)
        self.db = Database(self.folder, "index", _SCHEMA)
        self.phrases = PhraseRows(self.db)
        self.generation = time.time_ns() // 1_000_000
        """Grows with every change that this object makes or learns of, and from one server to the next."""
        self.correcting = threading.RLock()
        """Held to add to the ledger or to index it."""
        self.indexed_head = 0
        """The number of the last action that the index shows."""
        self._syncing = threading.Lock()
        self._adopt(results)

    def _adopt(self, results: Results) -> None:
        with self.correcting:
            self.results, self.corrected = results, Corrected(results, self.ledger)
            self.plan, self._revision = plan_of(results), results.revision
            self._has_new_rows = True

    @property
    def declared(self) -> type[Declarations]:
        return self.corrected.declared

    @property
    def by_character(self) -> bool:
        return self.declared.editing == "characters"

    def sync(self, report: Callable[[int, int], None] = lambda done, total: None) -> None:
        """Index what is new, and `report` the pages done of those to do. An interruption loses one part at most."""
        for _ in range(_ATTEMPTS):
            try:
                with self._syncing:
                    return self._sync(report)
            except FileNotFoundError as error:
                missing = error.filename or error  # A running job has moved these rows into the tables.
        raise InkmillError(f"{missing} is gone. If the job is running, try again; otherwise run it again.")

    def _sync(self, report: Callable[[int, int], None]) -> None:
        now = Results(self.results.store.address)
        parts = {part: list(group) for part, group in groupby(now.fragments, lambda piece: piece.part)}
        sizes = {part: sum(piece.length for piece in pieces) for part, pieces in parts.items()}
        wanted = {part: f"{now.job.plan.id} {now.job.plan.started} {size}" for part, size in sizes.items()}
        known = dict(self.db("SELECT * FROM parts WHERE part >= 0").fetchall())
        stale = sorted(part for part in wanted.keys() | known.keys() if wanted.get(part) != known.get(part))
        total, done = sum(sizes.get(part, 0) for part in stale), 0
        # Pages can move from one part to another, so an earlier plan's all go first.
        for part in [part for part in stale if part in known and not known[part].startswith(f"{now.job.plan.id} ")]:
            with self.db.writing():
                self._drop(part)
        if (now.revision, plan_of(now)) != (self._revision, self.plan):
            self._adopt(now)
            self.generation += 1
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
            with self.correcting, self.db.writing() as db:
                self._summarise_all(db)
            self.generation += 1
        self.catch_up()

    def catch_up(self) -> None:
        """Index the pages whose corrections have changed."""
        with self.correcting:
            self.ledger.refresh()
            if self.indexed_head == self.ledger.head and not self._has_new_rows:
                return
            with self.db.writing():
                self.ledger.refresh()  # Another process may have indexed later ones while this one waited.
                stale = self._stale_rows()
                judged = {row["document"] for row in stale if documents.predicted(self.db, row["document"])}
                self._correct([row for row in stale if row["document"] not in judged])
                for name in {row["document"] for row in stale}:
                    if name in judged:
                        self._judge(name)
                    else:
                        documents.summarise(self.db, name)
                self.indexed_head, self._has_new_rows = self.ledger.head, False
            self.generation += 1

    def row(self, document: str, number: int) -> sqlite3.Row:
        row: sqlite3.Row = self.db(
            "SELECT * FROM pages WHERE document = ? AND number = ?", [document, number]
        ).fetchone()
        if row is None:
            raise UsageError(f"The results have no page {number} of {document}, or it is not indexed yet.")
        return row

    def whole_row(self, row: sqlite3.Row) -> dict[str, Any]:
        """With its `units`, `measures` and `readings`."""
        return dict(self.db(f"{_WHOLE_ROWS} WHERE id = ?", [row["id"]]).fetchone())

    def rows_of(self, document: str) -> list[sqlite3.Row]:
        return self.db("SELECT * FROM pages WHERE document = ? ORDER BY number", [document]).fetchall()

    def rows_bearing(self, corrected: SourcePageKey) -> list[sqlite3.Row]:
        """The pages on which the edits of a scan bear."""
        rows: dict[int, sqlite3.Row] = {}
        for scan in (corrected, *self.corrected.linked_pages(corrected)):
            column, value = ("digest", scan.digest) if scan.digest and scan is corrected else ("file", scan.file)
            found = self.db(f"SELECT * FROM pages WHERE {column} = ? AND source_page = ?", [value, scan.page])
            rows |= {row["id"]: row for row in found if scan_of(row).content == scan.content}
        return [rows[page] for page in sorted(rows)]

    def prediction(self, row: sqlite3.Row) -> Page:
        page = self.results.page(row["document"], row["number"])
        self.require_plan(plan_of(self.results))  # Results follow a rerun by themselves, ahead of the rows here.
        return page

    def require_plan(self, plan: str) -> None:
        if plan != self.plan:
            raise Reread

    def page(self, row: sqlite3.Row) -> Page:
        """With its corrections."""
        if self.declared.verdicts and self.corrected.is_ruled(map(scan_of, self.rows_of(row["document"]))):
            return next(page for page in self.pages(row["document"]) if page.number == row["number"])
        return self.corrected.applier.page(self.prediction(row), self.corrected.edits(scan_of(row)))

    def pages(self, document: str) -> list[Page]:
        """Of a document that has a verdict."""
        return self._judged(document)[1]

    def _judged(self, name: str) -> tuple[DocumentResult, list[Page]]:
        scans = {row["number"]: scan_of(row) for row in self.rows_of(name)}
        return self.corrected.judged(DocumentResult(name, 0, 0, documents.predicted(self.db, name)), scans)

    def _stale_rows(self) -> list[sqlite3.Row]:
        numbers = self.ledger.changed_since(0 if self._has_new_rows else self.indexed_head)
        changed = (self.ledger.actions[number] for number in numbers)
        scans = {scan for action in changed for scan, _ in action.edits}
        rows = {row["id"]: row for scan in scans for row in self.rows_bearing(scan)}
        if self._has_new_rows:
            rows |= {row["id"]: row for row in self.db("SELECT * FROM pages WHERE stamp != ''")}
        return [row for _, row in sorted(rows.items()) if _stamp(self.corrected.edits(scan_of(row))) != row["stamp"]]

    def _drop(self, part: int) -> None:
        for table in ("pages", "texts", "measures", "readings", "phrases"):
            self.db(f"DELETE FROM {table} WHERE rowid >= ? AND rowid < ?", [part * _PART, (part + 1) * _PART])
        self.db("DELETE FROM parts WHERE part IN (?, ?)", [part, _DOCUMENTS])
        self._has_new_rows = True

    def _add(self, db: sqlite3.Connection, part: int, pieces: Sequence[Fragment]) -> Iterator[int]:
        """Yields the number of pages in each step."""
        first, columns = part * _PART, ("id", *PagePosition._fields, *_FACTS)
        for rows in (rows for piece in pieces for rows in piece.rows(0, piece.length)):
            places = list(places_of(rows, self.declared.continuous_text))
            ids, contents = range(first, first := first + len(places)), list(contents_of(rows, self.declared))
            db.executemany(
                f"INSERT INTO pages ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
                [
                    (at, *place, *content[: len(_FACTS)])
                    for at, place, content in zip(ids, places, contents, strict=True)
                ],
            )
            self._store(zip(ids, contents, strict=True))
            self.phrases.write({*ids, *self.phrases.reaching(ids[0] - 1, places[0].volume)})
            yield len(places)

    def _store(self, contents: Iterable[tuple[int, IndexedContent]]) -> None:
        for page, content in contents:
            self.db("REPLACE INTO texts VALUES (?, ?)", [page, content.units])
            self.db("REPLACE INTO measures VALUES (?, ?)", [page, content.measures])
            self.db("REPLACE INTO readings VALUES (?, ?)", [page, content.readings])

    def _correct(self, rows: Sequence[sqlite3.Row]) -> None:
        patched = {row["id"]: patch for row in rows if (patch := self._patched(row))}
        self._update([(row, *patched[row["id"]]) for row in rows if row["id"] in patched])
        rest = [row for row in rows if row["id"] not in patched]
        for start in range(0, len(rest), _PAGES_AT_ONCE):
            some = rest[start : start + _PAGES_AT_ONCE]
            self._replace(some, list(map(self.page, some)))

    def _patched(self, row: sqlite3.Row) -> tuple[IndexedContent, dict[str, Any]] | None:
        """New readings of single characters come by the thousand, so they are indexed without opening the page."""
        edits = self.corrected.edits(scan_of(row))
        new = [each for each in edits if each.action.number > self.indexed_head]
        readings = [(edit.box, edit.text) for _, edit, _ in new if edit.box and edit.text]
        if not (self.by_character and new and row["stamp"] == _stamp(edits[: -len(new)]) and len(readings) == len(new)):
            return None
        plain = "set", row["rotation"], self.declared.unit_kind, None, ScanMatch.SAME, False
        for action, edit, match in new:
            if (edit.operation, edit.rotation, edit.kind, edit.label, match, action.automatic) != plain:
                return None
        content = with_readings(self.whole_row(row), readings, self.declared)
        review = {name: row[name] for name in (*UNREVIEWED, "reasons")} | {"applied": row["applied"] + len(new)}
        return content and (content, review)

    def _replace(self, rows: Sequence[sqlite3.Row], pages: Sequence[Page]) -> None:
        stored = tables.rows_of(pages, [tables.Origin("", 0, None, "")] * len(pages), [{}] * len(pages))
        reviews = [UNREVIEWED | (review_of(page.details) or {}) for page in pages]
        reviews = [review | {"reasons": json.dumps(review.get("reasons", {}))} for review in reviews]
        self._update(list(zip(rows, contents_of(stored, self.declared), reviews, strict=True)))

    def _update(self, pages: Sequence[tuple[sqlite3.Row, IndexedContent, dict[str, Any]]]) -> None:
        columns = ", ".join(f"{name} = :{name}" for name in (*_FACTS, *UNREVIEWED, "reasons", "stamp"))
        reached = set()
        for row, content, review in pages:
            values = content._asdict() | review | ({"risk": 0, "doubts": 0} if review["checked"] else {})
            values |= {"id": row["id"], "stamp": _stamp(self.corrected.edits(scan_of(row)))}
            self.db(f"UPDATE pages SET {columns} WHERE id = :id", values)
            reached.update(self.phrases.changed_by(row["id"], row["volume"], content.units))
            self._store([(row["id"], content)])
        self.phrases.write(reached)

    def _summarise_all(self, db: sqlite3.Connection) -> None:
        documents.summarise_all(self.db)
        if self.declared.verdicts or not self.declared.continuous_text:
            for document in self.results.documents():
                documents.note_verdict(self.db, document, document.verdict, self.declared, self.results.job.plan.id)
            for (name,) in db.execute("SELECT DISTINCT document FROM pages WHERE stamp != ''").fetchall():
                if documents.predicted(self.db, name):
                    self._judge(name)
        db.execute("REPLACE INTO parts VALUES (?, '')", [_DOCUMENTS])

    def _judge(self, name: str) -> None:
        """A verdict that was given outright bears on every page that has units, so those are all indexed again."""
        predicted = documents.predicted(self.db, name)
        document, pages = self._judged(name)
        pairs = zip(self.rows_of(name), pages, strict=True)
        changed = [(row, page) for row, page in pairs if page.regions or row["stamp"] or review_of(page.details)]
        self._replace([row for row, _ in changed], [page for _, page in changed])
        documents.summarise(self.db, name)
        documents.note_verdict(self.db, document, predicted, self.declared, self.results.job.plan.id)


def plan_of(results: Results) -> str:
    """Changes whenever a name and page number may mean another scan, or another reading of it."""
    return hashlib.sha256(f"{results.job.plan.id} {results.job.plan.started}".encode()).hexdigest()[:12]


def scan_of(row: sqlite3.Row) -> SourcePageKey:
    return SourcePageKey(row["file"], row["source_page"], row["size"], row["version"], row["digest"])


def _stamp(edits: Sequence[PageEdit]) -> str:
    text = "".join(each.action.id + each.match.value for each in edits)
    return hashlib.sha256(text.encode()).hexdigest()[:16] if edits else ""
