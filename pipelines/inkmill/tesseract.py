"""Tesseract, kept loaded between images: starting it costs more than reading a line."""

from __future__ import annotations

import ctypes
import ctypes.util
import hashlib
import html
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_void_p
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from inkmill.errors import PageError, SetupError
from inkmill.vision.arrays import Pixels
from inkmill.words import Line, Word

Layout = Literal["page", "column", "block", "line", "word", "sparse"]
MAX_SIDE = 32_000
"""Tesseract's coordinates are 16-bit."""

_SEGMENTATION_MODES = {"page": 3, "column": 4, "block": 6, "line": 7, "word": 8, "sparse": 11}
_RAW_LINE_MODE = "13"
_WORD_LEVEL = "5"
_HOCR_LETTER = re.compile(r"x_bboxes (\d+) (\d+) (\d+) (\d+); x_conf ([\d.]+)'>([^<]+)")
_SIGNATURES = {
    "Create": (c_void_p,),
    "Init3": (c_int, c_void_p, c_char_p, c_char_p),
    "SetVariable": (c_int, c_void_p, c_char_p, c_char_p),
    "SetImage": (None, c_void_p, c_void_p, c_int, c_int, c_int, c_int),
    "GetTsvText": (c_void_p, c_void_p, c_int),
    "GetHOCRText": (c_void_p, c_void_p, c_int),
    "Clear": (None, c_void_p),
}


class Installation(NamedTuple):
    program: Path
    data: str
    languages: frozenset[str]


def require(language: str = "eng") -> None:
    """Raise `SetupError` unless Tesseract can read `language`, which may be several joined by `+`."""
    installed = _installation().languages
    for name in language.split("+"):
        if name not in installed:
            package = "tesseract-ocr-" + name.lower().replace("_", "-")
            have = ", ".join(sorted(installed - {"osd"})) or "none"
            raise SetupError(f"Tesseract lacks the language {name!r} (it has {have}): install the package {package}.")


def versions(*languages: str) -> dict[str, str]:
    """Tesseract's version, and the SHA-256 of the data of each language. Nothing for no language."""
    files = sorted({f"{name}.traineddata" for language in languages for name in language.split("+")})
    return {"tesseract": _version()} | {file: _digest(file) for file in files} if files else {}


def read(
    images: Sequence[Pixels],
    language: str = "eng",
    layout: Layout = "line",
    dpi: float | None = None,
    allowed: str = "",
    inverted: bool = False,
) -> list[list[Line]]:
    """The lines of each image, with boxes in its own pixels. A result does not depend on earlier images.

    `allowed` limits the characters. `inverted` tries each doubtful line again as light on dark, at twice the cost.
    """
    if any(max(image.shape[:2]) > MAX_SIDE for image in images):
        raise PageError(f"Tesseract cannot read an image with a side over {MAX_SIDE:,} pixels.")
    engine, settings = _engine(language), _settings(str(_SEGMENTATION_MODES[layout]), dpi, allowed, inverted)
    return [_lines(engine.report(image, settings)) if image.size else [] for image in images]


def read_letters(line: Pixels, language: str) -> list[Word]:
    """Each character of an image that is just one line, with a confidence of its own."""
    report = _engine(language).report(line, _settings(_RAW_LINE_MODE), hocr=True)
    return [
        Word(html.unescape(text), (int(x0), int(y0), int(x1), int(y1)), float(confidence) / 100)
        for x0, y0, x1, y1, confidence, text in _HOCR_LETTER.findall(report)
    ]


def _settings(mode: str, dpi: float | None = None, allowed: str = "", inverted: bool = False) -> dict[str, str]:
    return {
        "tessedit_pageseg_mode": mode,
        "tessedit_char_whitelist": allowed,
        "tessedit_do_invert": str(int(inverted)),
        "user_defined_dpi": str(round(dpi or 0)),
        "hocr_char_boxes": "1",
    }


class _LibraryEngine:
    """One language of libtesseract, through its stable C interface."""

    def __init__(self, library: ctypes.CDLL, language: str) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._handle = library.TessBaseAPICreate()
        library.TessBaseAPISetVariable(self._handle, b"debug_file", os.fsencode(os.devnull))
        if library.TessBaseAPIInit3(self._handle, os.fsencode(_installation().data), language.encode()):
            raise SetupError(f"Tesseract could not load {language!r} from {_installation().data}: install it again.")

    def report(self, image: Pixels, settings: dict[str, str], hocr: bool = False) -> str:
        library, image = self._library, np.ascontiguousarray(image, np.uint8)
        height, width = image.shape[:2]
        depth = image.size // (width * height)
        with self._lock, self._one_thread():
            for name, value in settings.items():
                library.TessBaseAPISetVariable(self._handle, name.encode(), value.encode())
            library.TessBaseAPISetImage(self._handle, image.ctypes.data, width, height, depth, width * depth)
            text = (library.TessBaseAPIGetHOCRText if hocr else library.TessBaseAPIGetTsvText)(self._handle, 0)
            library.TessBaseAPIClear(self._handle)
        if not text:
            raise PageError("Tesseract failed on this image.")
        report = ctypes.string_at(text).decode(errors="replace")
        library.TessDeleteText(c_void_p(text))
        return report

    @contextmanager
    def _one_thread(self) -> Iterator[None]:
        """Tesseract's threads cost more than they gain, and OMP_THREAD_LIMIT would bind the whole process."""
        if not hasattr(self._library, "omp_set_max_active_levels"):
            yield
            return
        levels = self._library.omp_get_max_active_levels()
        self._library.omp_set_max_active_levels(0)
        try:
            yield
        finally:
            self._library.omp_set_max_active_levels(levels)


class _ProgramEngine:
    """The same from a statically linked Tesseract, which is started for each image."""

    def __init__(self, language: str) -> None:
        self._language = language

    def report(self, image: Pixels, settings: dict[str, str], hocr: bool = False) -> str:
        import shlex

        import pytesseract

        options = [f"--psm {settings['tessedit_pageseg_mode']}"]
        options += [f"-c {shlex.quote(f'{name}={value}')}" for name, value in settings.items() if value]
        if hocr:
            return str(
                pytesseract.image_to_pdf_or_hocr(image, self._language, " ".join(options), extension="hocr").decode()
            )
        return str(pytesseract.image_to_data(image, self._language, " ".join(options)))


@cache
def _engine(language: str) -> _LibraryEngine | _ProgramEngine:
    require(language)
    library = _library()
    return _LibraryEngine(library, language) if library else _ProgramEngine(language)


@cache
def _installation() -> Installation:
    if not (program := shutil.which("tesseract")):
        raise SetupError("Tesseract is not installed: install the package tesseract-ocr.")
    listing = subprocess.run([program, "--list-langs"], capture_output=True, text=True).stdout
    heading, *languages = listing.splitlines() or [""]
    if not (data := re.search(r'"(.*)"', heading)):
        raise SetupError(f"{program} is broken or older than version 5: install the package tesseract-ocr.")
    return Installation(Path(program).resolve(), data[1], frozenset(languages))


@cache
def _library() -> ctypes.CDLL | None:
    """The library beside the program, as conda and Homebrew have it, or else the system's."""
    beside = (_installation().program.parent.parent / "lib").glob("libtesseract.*5*")
    if not (name := next(beside, None) or ctypes.util.find_library("tesseract")):
        return None
    try:
        library = ctypes.CDLL(str(name))
    except OSError:
        return None
    for function, (result, *arguments) in _SIGNATURES.items():
        entry = getattr(library, f"TessBaseAPI{function}")
        entry.restype, entry.argtypes = result, arguments
    return library


@cache
def _version() -> str:
    if library := _library():
        library.TessVersion.restype = c_char_p
        return str(library.TessVersion().decode())
    banner = subprocess.run([_installation().program, "--version"], capture_output=True, text=True).stdout
    return banner.partition("\n")[0].removeprefix("tesseract ")


@cache
def _digest(file: str) -> str:
    path = Path(_installation().data, file)
    try:
        with path.open("rb") as data:
            return hashlib.file_digest(data, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(f"Tesseract's {path} cannot be read: {error.strerror}.") from error


def _lines(table: str) -> list[Line]:
    rows = (row.split("\t", 11) for row in table.split("\n"))
    words = (row for row in rows if row[0] == _WORD_LEVEL and row[11].strip())
    return [_untangled([_word(row) for row in line]) for _, line in groupby(words, key=lambda row: row[2:5])]


def _untangled(line: Line) -> Line:
    """Now and then Tesseract gives a word the box of its whole line. It ends where the next begins."""
    for index, (word, following) in enumerate(pairwise(line)):
        (x0, y0, x1, y1), (start, top, end, bottom) = word.box, following.box
        if x0 < start and end <= x1 and y0 < (top + bottom) / 2 < y1:
            line[index] = word._replace(box=(x0, y0, start, y1))
    return line


def _word(row: list[str]) -> Word:
    x, y, width, height = map(int, row[6:10])
    return Word(row[11].strip(), (x, y, x + width, y + height), max(0.0, float(row[10]) / 100))
