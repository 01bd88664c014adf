"""Stamps and watermarks that take a contract's force away, such as VOID."""

import re
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from inkmill.ocr.engines import Ocr
from inkmill.signatures.places.phrases import Phrase
from inkmill.signatures.rows import rows_of
from inkmill.signatures.vocabulary import either, parts, words
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import sizes
from inkmill.vision.imaging import components
from inkmill.words import text_of

VOIDING = either(
    words(
        "void(?:ed)? cancell?ed superseded revoked rescinded terminated withdrawn rejected declined invalid",
        "not_(?:valid|executed) annul[ée]e? ungültig storniert anulado cancelado аннулирован\\w*",
    ),
    parts("作[废廢] [无無][效効] 무효"),
)
_PROVISIONAL = either(words("draft specimen sample unsigned entwurf projet borrador образец проект"), parts("草[案稿]"))
_MAX_STAMP_WORDS = 5
# In pixels of the page at half size.
_MIN_LETTER_SIZE, _MIN_LETTER_AREA = 15, 45
_MAX_GROUPS = 4
_READING_HEIGHT = 36


def stamp_on(image: Pixels, phrases: Sequence[Phrase], ocr: Ocr) -> str | None:
    """The stamp's word, from the phrases that were read or from large letters at any angle."""
    usual = np.median([sizes(phrase.box)[1] for phrase in phrases] or [0])
    for row in rows_of(phrases):
        for phrase in row:
            is_large = sizes(phrase.box)[1] > 2 * usual
            # In print of the usual size, only a line that opens with the word and is no sentence or heading.
            stands_alone = len(row) == 1 and re.fullmatch(
                r"\W*(?:VOID|VOIDED|CANCELL?ED)(?: ?[-–:*\d].*)?", phrase.text
            )
            if (is_large or stands_alone) and (word := _stamp_word(phrase.text)):
                return word
    for picture in _large_words(image):
        if word := _stamp_word(text_of(ocr.read_picture(picture, 0.3 * _READING_HEIGHT))):
            return word
    return None


def _stamp_word(text: str) -> str | None:
    if len(text.split()) > 3 and all(len(word) == 1 for word in text.split()):
        text = text.replace(" ", "")
    text = re.sub(r"\bV ?[O0Q] ?[I1l|!] ?D", "VOID", text, flags=re.IGNORECASE)
    found = VOIDING.search(text) or _PROVISIONAL.fullmatch(text.strip(" .*-|[]_"))
    return found[0].upper() if found and len(text.split()) <= _MAX_STAMP_WORDS else None


def _large_words(image: Pixels) -> Iterator[Pixels]:
    """Each run of thick letters, made level. Closing wipes out the thin print that they lie over."""
    small = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    thick = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    labels, stats = components((thick < 232).view(np.uint8))
    size, area = stats[:, 2:4].max(1), stats[:, 4]
    # A frame round the word is large too, but thin for its size.
    is_letter = (stats[:, 2:4].min(1) > 3) & (size >= _MIN_LETTER_SIZE) & (area >= _MIN_LETTER_AREA)
    is_letter &= (area > 0.06 * size**2) & (size < 0.4 * len(small)) & (stats[:, 3] > 0.4 * _MIN_LETTER_SIZE)
    is_letter[0] = False
    for group in _groups(np.flatnonzero(is_letter), stats)[:_MAX_GROUPS]:
        (x0, y0), (x1, y1) = stats[group, :2].min(0), (stats[group, :2] + stats[group, 2:4]).max(0)
        mask = np.isin(labels[y0:y1, x0:x1], group).view(np.uint8)
        yield from _levelled(mask)


def _groups(letters: Array, stats: Array) -> list[Array]:
    """Letters of about one size that follow each other, the largest first."""
    letters = letters[np.argsort(-stats[letters, 4])][:200]
    middles, size = stats[letters, :2] + stats[letters, 2:4] / 2, stats[letters, 2:4].max(1)
    smaller, larger = np.minimum.outer(size, size), np.maximum.outer(size, size)
    linked = (np.linalg.norm(middles[:, None] - middles, axis=2) < 1.6 * larger) & (larger < 2.1 * smaller)
    owners = np.arange(len(letters))
    for _ in range(min(len(letters), 16)):
        owners = np.where(linked, owners, len(letters)).min(1)
    groups = (letters[owners == owner] for owner in np.unique(owners))
    return [group for group in groups if 2 <= len(group) <= 24]


def _levelled(mask: Pixels) -> Iterator[Pixels]:
    centre, (length, height), angle = cv2.minAreaRect(cv2.findNonZero(mask))
    if length < height:
        length, height, angle = height, length, angle + 90
    angle = (angle + 90) % 180 - 90
    if height < _MIN_LETTER_SIZE or length < 1.8 * height:
        return
    size = np.array([length + height, 1.6 * height])
    turning = cv2.getRotationMatrix2D(centre, angle, 1)
    turning[:, 2] += size / 2 - centre
    level = 255 - cv2.warpAffine(255 * mask, turning, size.astype(int).tolist())
    scale = _READING_HEIGHT / height
    level = cv2.resize(level, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    yield level
    if abs(angle) > 70:
        yield cv2.rotate(level, cv2.ROTATE_180)
