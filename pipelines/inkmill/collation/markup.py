"""From a file as people have it to its running text: characters, punctuation, notes and a line a paragraph."""

import re
from collections import Counter
from itertools import pairwise

from inkmill.collation.characters import HAN, REPEAT
from inkmill.collation.marks import CLOSING, NOTE_END, NOTE_START, SENTENCE_ENDS
from inkmill.collation.xml_text import is_xml, xml_text
from inkmill.files.csv import read_text
from inkmill.page import UNREADABLE

_MAX_TITLE_LENGTH = 20
_MIN_FULL_LINE_SHARE = 0.5
_MAX_NESTING = 8
_TEMPLATE = re.compile(r"\{\{([^{}]*)\}\}")
_NOTE_TEMPLATES = ("*", "sk notes", "注", "註", "夾注", "雙行註文", "双行注文", "annotate", "small")
_TEXT_TEMPLATES = ("另", "另2", "參", "参", "校", "!", "ul", "propernoun", "專", "書", "center", "sk anchor", "yl")
_UNENCODED_TEMPLATES = ("skchar", "skchar2", "?", "缺字", "pua")
_DESCRIPTION = re.compile("[⿰⿱⿴-⿻][^⿰-⿻]{2}|[⿲⿳][^⿰-⿻]{3}")
# Each pattern with what replaces it. They begin with a literal where they can, which makes the search quick.
_MARKUP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\n#[^\n]*", ""),  # Comments and properties of Kanripo and CBETA.
        (r"<!--(?:[^-]|-(?!->)){0,5000}-->", ""),
        (r"<ref\b[^<>/]*>[^<]*</ref>", ""),
        (r"<small>([^<]*)</small>", r"(\1)"),
        (r"<[pm][bd]:[^<>\n]*>¶?\n?", ""),  # Kanripo's page breaks.
        (r"</?[A-Za-z][^<>\n]*>", ""),
        (r"\n[A-Z]+\d+n\w+║(?=\S)", ""),  # CBETA's line numbers.
        (r"\[\[[^\[\]|:\n]*:[^\[\]\n]*\]\]", ""),  # Wiki categories and files.
        (r"\[\[(?:[^\[\]|\n]*\|)?([^\[\]\n]*)\]\]", r"\1"),
        (r"\[[^\[\]>\n]{0,20}>([^\[\]\n]{0,20})\]", r"\1"),  # CBETA's emendations.
        (r"\[[^\[\]\n]{1,20}[*/@+?-][^\[\]\n]{1,20}\]", UNREADABLE),  # Its compositions, such as [口*爾].
        (r"&(?:KR|CB|M|GT|C\d)-?\w+;", UNREADABLE),
    )
]
_MARK = re.compile(f"[{CLOSING}]")
_COMPOSED = re.compile(f"[{HAN}]")
_NOTE = re.compile("[(（]([^()（）]*)[)）]")
_NOTE_THEN_MARKS = re.compile(f"({NOTE_START}[^{NOTE_END}]*{NOTE_END})([{CLOSING}]+)")
_ASCII_MARK = re.compile(f"[,.;:?!｡､．](?<=[{HAN}{NOTE_END}」』》].)")
_FULL_WIDTH = dict(zip(",.;:?!｡､．", "，。；：？！。、。", strict=True))
_REPEATED = re.compile(f"([{HAN}])([^{HAN}{REPEAT}]{{0,8}})({REPEAT}+)")
_LINE_END = f" \t\u3000¶{NOTE_END}"


def running_text(data: bytes, name: str) -> str:
    """Notes stand between `NOTE_START` and `NOTE_END`. What is neither a character nor a mark may remain."""
    text = xml_text(data, name) if is_xml(data) else _paragraphs(_without_markup(read_text(data, name)))
    for _ in range(_MAX_NESTING):
        text, count = _DESCRIPTION.subn(UNREADABLE, text)
        if not count:
            break
    if REPEAT in text:
        text = _REPEATED.sub(lambda match: match[1] + match[2] + match[1] * len(match[3]), text)
    text = _ASCII_MARK.sub(lambda mark: _FULL_WIDTH[mark[0]], text)
    # A mark after a note belongs to the words before the note.
    return _NOTE_THEN_MARKS.sub(r"\2\1", text) if NOTE_START in text else text


def _without_markup(text: str) -> str:
    text = "\n" + text.replace(NOTE_START, "").replace(NOTE_END, "")
    for _ in range(_MAX_NESTING):
        text, count = _TEMPLATE.subn(_expanded, text.replace("-{", "").replace("}-", ""))
        if not count:
            break
    for pattern, replacement in _MARKUP:
        text = pattern.sub(_if_composed if replacement == UNREADABLE else replacement, text)
    return _NOTE.sub(rf"{NOTE_START}\1{NOTE_END}", text)


def _if_composed(match: re.Match[str]) -> str:
    """A reference such as [12-3] is no character."""
    return UNREADABLE if match[0][0] == "&" or _COMPOSED.search(match[0]) else ""


def _expanded(template: re.Match[str]) -> str:
    """Wikisource's templates. Those that are not known here, such as headers, hold nothing of the work."""
    name, *arguments = template[1].split("|")
    name = name.strip().lower()
    if name in _UNENCODED_TEMPLATES:
        return UNREADABLE
    if name in _NOTE_TEMPLATES:
        return f"({''.join(arguments)})"
    return arguments[0] if arguments and name in _TEXT_TEMPLATES else ""


def _paragraphs(text: str) -> str:
    """Without the line breaks that only wrap a paragraph, as in a file with a line for each column."""
    lines = text.split("\n")
    widths = list(map(_width, lines))
    full = _full_width(widths)
    pieces = []
    for (line, following), width in zip(pairwise([*lines, ""]), widths, strict=True):
        last = line.rstrip(_LINE_END)[-1:]
        if not following.strip(_LINE_END):
            ends = True
        elif full:
            ends = width < full - 1 and (last in SENTENCE_ENDS or last not in CLOSING)
        else:
            is_cut_short = width > _MAX_TITLE_LENGTH and _MARK.search(line)
            ends = last in SENTENCE_ENDS or not (last in CLOSING or is_cut_short)
        pieces.append(f"{line}\n" if ends else line)
    return "".join(pieces)


def _width(line: str) -> int:
    """In places of a column, where a note has two rows."""
    if "/" not in line:
        return len(line.rstrip("¶"))
    notes = re.findall(f"{NOTE_START}[^{NOTE_END}]*{NOTE_END}", line)
    return len(line.rstrip("¶")) - sum(len(note) - (len(note) - 2) // 2 for note in notes)


def _full_width(widths: list[int]) -> int | None:
    """The width at which the lines are wrapped, if they are."""
    counts = Counter(width for width in widths if width)
    usual = max(counts, key=lambda width: (counts[width], width), default=0)
    near = sum(counts[usual + step] for step in (-1, 0, 1))
    return usual if near > 2 and near >= _MIN_FULL_LINE_SHARE * counts.total() else None
