"""Finding a phrase, and the boxes that it stands in."""

from __future__ import annotations

import re
import sqlite3
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from inkmill.errors import UsageError
from inkmill.page import Box
from inkmill.words import is_unspaced
from inkmill_worker.search import phrases
from inkmill_worker.search.index import Index
from inkmill_worker.search.phrase_rows import TAIL
from inkmill_worker.search.records import unpacked

LONGEST_QUERY = 1000
MOST_COUNTED = 10_000
_FILTERED_TOKENS, _MAX_MARKS_BETWEEN = 3, 4
_CONTEXT_CHARACTERS, _CONTEXT_WORDS = 14, 7


class HitSpan(NamedTuple):
    """The part of a hit that lies on one page."""

    document: str
    page: int
    units: list[int]
    boxes: list[Box]


class Hit(NamedTuple):
    before: str
    text: str
    after: str
    role: str
    spans: list[HitSpan]


class _Token(NamedTuple):
    page: sqlite3.Row
    match: re.Match[str]


class Query:
    """Punctuation, case and line breaks never count. With `exact`, accents and the form of a character do.

    With `fuzzy`, a character that nobody has reviewed also matches through its alternatives.
    """

    def __init__(self, text: str, exact: bool = False, by_character: bool = False, fuzzy: bool = False) -> None:
        if fuzzy and (exact or not by_character):
            raise UsageError("--fuzzy is for the books pipeline, and cannot be combined with --exact.")
        self.fuzzy = fuzzy
        if len(text) > LONGEST_QUERY:
            raise UsageError(f"A phrase to search for has {LONGEST_QUERY:,} characters at most.")
        if not (written := phrases.query_tokens(text, by_character)):
            raise UsageError("Search for at least one letter, digit or character.")
        self.fold = phrases.as_written if exact else phrases.folded
        self.tokens = list(map(self.fold, written))
        self.is_prefix = text.rstrip().endswith("*")
        self.characters = [token for token in written if exact and is_unspaced(token[0])]
        """Those that must stand in the text just as they are."""
        star = "*" if self.is_prefix and len(written) <= TAIL else ""
        self.condition = "phrases MATCH :match"
        """SQL that holds for every page on which a hit begins, and for few others."""
        self.values = {"match": f'"{" ".join(map(phrases.folded, written[:TAIL]))}"{star}', "first": written[0]}
        if written[0] in self.characters:
            self.condition += " AND instr((SELECT units FROM texts WHERE id = phrases.rowid), :first)"

    def matches(self, tokens: list[str]) -> bool:
        if self.is_prefix and len(tokens) == len(self.tokens):
            return tokens[:-1] == self.tokens[:-1] and tokens[-1].startswith(self.tokens[-1])
        return tokens == self.tokens


def count_pages(index: Index, query: Query) -> int:
    """Slightly too many: a page also counts if the phrase stands at the top of the next. At most `MOST_COUNTED`."""
    pages = f"SELECT rowid FROM phrases WHERE {query.condition} LIMIT {MOST_COUNTED}"
    count: int = index.db.value(f"SELECT count(*) FROM ({pages})", query.values)
    return count


def search(index: Index, query: Query, after: int = -1) -> Iterator[tuple[int, list[Hit]]]:
    """The id of each page past `after` on which hits begin, with those hits, in job order."""
    for page in _candidates(index, query, after):
        row = index.db("SELECT * FROM pages JOIN texts USING (id) WHERE id = ?", [page]).fetchone()
        rows = [row, *index.phrases.following(page, row["volume"])]
        if not all(any(character in each["units"] for each in rows) for character in query.characters):
            continue
        found: dict[tuple[int, ...], Hit] = {}
        for stream in phrases.STREAMS:
            for hit in _hits(index, query, rows[:1] if stream == "margin" else rows, stream):
                found.setdefault(tuple(unit for span in hit.spans for unit in span.units), hit)
        if found:
            yield page, [found[units] for units in sorted(found)]


def _candidates(index: Index, query: Query, after: int) -> Iterator[int]:
    if not query.fuzzy:
        pages = f"SELECT rowid FROM phrases WHERE {query.condition} AND rowid > :after ORDER BY rowid"
        return (page for (page,) in index.db(pages, {**query.values, "after": after}))
    # Each of the first tokens follows soon after the one before, unless the page ends.
    soon = f"[^{phrases.BODY}]*?(?:{phrases.BODY}[^{phrases.BODY}]*?){{0,{_MAX_MARKS_BETWEEN + 1}}}?"
    pattern = ""
    for token in reversed(query.tokens[1:_FILTERED_TOKENS]):
        pattern = f"{soon}(?:$|{re.escape(token)}{pattern})"
    start = re.compile(re.escape(query.tokens[0]) + pattern)
    rows = index.db("SELECT * FROM readings WHERE id > ? AND instr(readings, ?) ORDER BY id", [after, query.tokens[0]])
    return (page for page, readings in rows if start.search(readings))


def _offered(index: Index, tokens: list[_Token]) -> Iterator[str]:
    """The readings of each token's unit."""
    for row, matches in _by_page(tokens):
        readings = phrases.MARKS.split(index.db.value("SELECT readings FROM readings WHERE id = ?", [row["id"]]))
        marks = [mark.start() for mark in phrases.MARKS.finditer(matches[0].string)]
        yield from (readings[bisect(marks, match.start())] for match in matches)


def _hits(index: Index, query: Query, rows: Sequence[sqlite3.Row], stream: str) -> Iterator[Hit]:
    """Those that begin on the first of the pages."""
    length = len(query.tokens)
    tokens = [_Token(rows[0], match) for match in phrases.located(stream, rows[0]["units"])]
    own = len(tokens)
    for row in rows[1:]:
        if wanted := own + length + _CONTEXT_CHARACTERS - len(tokens):
            tokens += [_Token(row, match) for match in islice(phrases.located(stream, row["units"]), wanted)]
    if query.fuzzy:
        offered = list(_offered(index, tokens))
        for start in range(min(own, len(tokens) - length + 1)):
            if all(token in offered[start + step] for step, token in enumerate(query.tokens)):
                yield _hit(index, tokens, start, start + length)
        return
    keys = [query.fold(token.match[0]) for token in tokens]
    for start in range(own):
        if keys[start].startswith(query.tokens[0]) and query.matches(keys[start : start + length]):
            yield _hit(index, tokens, start, start + length)


def _hit(index: Index, tokens: list[_Token], start: int, stop: int) -> Hit:
    reach = _CONTEXT_CHARACTERS if is_unspaced(tokens[start].match[0][0]) else _CONTEXT_WORDS

    def text(first: int, end: int) -> str:
        return phrases.readable(_written(tokens[max(first, 0) : end]), index.by_character)

    before = text(start - reach, start + 1).removesuffix(text(start, start + 1))
    after = text(stop - 1, stop + reach).removeprefix(text(stop - 1, stop))
    spans = [_span(index, row, matches) for row, matches in _by_page(tokens[start:stop])]
    role = phrases.ROLES[phrases.MARKS.findall(tokens[start].match.string)[spans[0].units[0]]]
    return Hit(before, text(start, stop), after, role, spans)


def _span(index: Index, row: sqlite3.Row, matches: list[re.Match[str]]) -> HitSpan:
    units = sorted({phrases.unit_at(match.string, at) for match in matches for at in (match.start(), match.end() - 1)})
    boxes = unpacked(index.db.value("SELECT measures FROM measures WHERE id = ?", [row["id"]]))[units, :4]
    return HitSpan(row["document"], row["number"], units, list(map(tuple, boxes.tolist())))


def _written(tokens: list[_Token]) -> str:
    parts = (matches[0].string[matches[0].start() : matches[-1].end()] for _, matches in _by_page(tokens))
    return phrases.BODY.join(parts)


def _by_page(tokens: list[_Token]) -> Iterator[tuple[sqlite3.Row, list[re.Match[str]]]]:
    for row, group in groupby(tokens, lambda token: token.page):
        yield row, [token.match for token in group]
