"""The index's row for each document: how much it needs a look, and its verdict."""

from __future__ import annotations

import hashlib

from inkmill.declarations import Declarations
from inkmill.editing.edits import review_of
from inkmill_worker.results import DocumentResult
from inkmill_worker.search.cache import Database

_SUMMARISE = """
INSERT OR REPLACE INTO documents (id, document, pages, failed, doubts, worst, risk, settled)
SELECT min(id), document, count(*), count(error), sum(doubts),
    (SELECT number FROM pages AS own WHERE own.document = pages.document ORDER BY +risk DESC, id LIMIT 1),
    avg(risk) + 0.1 * max(risk), min(checked OR status != 'ok')
FROM pages {} GROUP BY document"""
_NOTE_VERDICT = """
UPDATE documents SET (predicted, verdict, reason, risk, settled, ruled, lot, parties) =
    (:predicted, :verdict, :reason, :risk, :settled, :ruled, :lot, :parties)
WHERE document = :document"""


def summarise_all(db: Database) -> None:
    db("DELETE FROM documents")
    db(_SUMMARISE.format(""))


def summarise(db: Database, document: str) -> None:
    """Without its verdict."""
    db(_SUMMARISE.format("WHERE document = ?"), [document])


def predicted(db: Database, document: str) -> str | None:
    verdict: str | None = db.value("SELECT predicted FROM documents WHERE document = ?", [document])
    return verdict


def note_verdict(
    db: Database, document: DocumentResult, predicted: str | None, declared: type[Declarations], seed: str
) -> None:
    if document.verdict is None:
        return
    weakest = db.value("SELECT min(weakest) FROM pages WHERE document = ?", [document.document])
    doubt = (0 if weakest is None else 1 - weakest) * (2 if document.verdict == declared.audited_verdict else 1)
    values = {"settled": False, "ruled": False} | (review_of(document.details) or {}) | document._asdict()
    # Among them are parties that have no place, and so stand on no page.
    parties = (party for key in ("parties", "missing") for party in (document.details or {}).get(key, ()))
    values |= {
        "parties": "\n".join(map(str, parties)).casefold(),
        "predicted": predicted,
        "risk": declared.verdict_risks.get(document.verdict, 0) + doubt,
        "lot": hashlib.sha256(f"{seed} {document.document}".encode()).digest()[:8],
    }
    db(_NOTE_VERDICT, values)
