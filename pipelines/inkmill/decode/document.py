"""What every format offers: a document of scans."""

from __future__ import annotations

import io
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, TYPE_CHECKING, ClassVar, NamedTuple, Self

from inkmill.errors import InkmillError, PageError
from inkmill.files.reader import SeekableReader

if TYPE_CHECKING:
    from inkmill.page import Box
    from inkmill.vision.arrays import Pixels
    from inkmill.words import Line

MAX_PIXELS = 400_000_000
MAX_PAGES = 50_000


class TextLayer(NamedTuple):
    """The text of a PDF page, as far as the rendered page bears it out, in pixels of the upright page."""

    lines: list[Line]
    """Hidden text is left out. A word that the PDF names wrongly has been read by OCR, and has its confidence."""
    born_digital: bool
    """Images do not make up most of the page."""
    pictures: list[Box]
    """Where print shows that `lines` does not account for: in images, in drawings and in stamps."""


class Layout(NamedTuple):
    size: tuple[int, int]
    dpi: float | None
    stretch: float = 1.0
    """How much coarser one axis is stored than the other."""


class Scan(ABC):
    """One page, not yet decoded. It needs its document open, and raises `PageError` when it turns out damaged."""

    def __init__(self, document: Document) -> None:
        self.document = document

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the upright page in square pixels. All coordinates refer to it."""
        return self._checked_layout.size

    @property
    def dpi(self) -> float | None:
        return self._checked_layout.dpi

    @property
    def is_grey(self) -> bool:
        """Whether it is known, without decoding, to have no colour."""
        return False

    def pixels(self, longest_side: int | None = None, colour: bool = False) -> Pixels:
        """Decode the page, to grey or RGB. The array may be read-only.

        With `longest_side` the page comes as small as is cheap to decode: at least that large, and never enlarged.
        """
        (width, height), _, stretch = self._checked_layout
        reduction = max(1.0, max(width, height) / longest_side / stretch) if longest_side else 1.0
        with self.document.reading():
            pixels = self._decode(reduction, colour)
        return _with_square_pixels(pixels, width, height)

    def keep_size(self, size: tuple[int, int]) -> None:
        """Take the size that stored results refer to, if an earlier release gave the page that one."""
        return

    def jpeg(self) -> bytes | None:
        """The original JPEG, where one shows exactly this page: grey or RGB, upright and of this size."""
        return None

    def text_layer(self, language: str = "eng") -> TextLayer | None:
        """The page's own text, if any of it shows. Tesseract settles doubts about it in `language`."""
        return None

    def pixels_without_text(self, longest_side: int | None = None, colour: bool = False) -> Pixels:
        """As `pixels`, but without the lines of `text_layer`."""
        return self.pixels(longest_side, colour)

    @cached_property
    def _checked_layout(self) -> Layout:
        with self.document.reading():
            layout = self._layout()
        check_size(*layout.size)
        return layout

    @abstractmethod
    def _layout(self) -> Layout: ...

    @abstractmethod
    def _decode(self, reduction: float, colour: bool) -> Pixels:
        """The upright page, its sides divided by no more than `reduction`."""


class Document(ABC):
    """An open file. It owns `file`. Threads take turns at reading it."""

    format: ClassVar[str]
    shared_turn: ClassVar[threading.RLock | None] = None
    """For a decoder that allows one thread at a time even across documents."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self._turn = file, self.shared_turn or threading.RLock()
        with self.reading():
            self.file_size = file.seek(0, io.SEEK_END)
            file.seek(0)
            self._pages = self._open()
        if self._pages > MAX_PAGES:
            raise PageError(f"The file has more than {MAX_PAGES:,} pages, which is the limit.")
        if self._pages < 1:
            raise PageError(f"The {self.format} file has no pages.")

    def __len__(self) -> int:
        return self._pages

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def scan(self, number: int) -> Scan:
        """The page of that number, from 1. Nothing is read until the scan is used."""
        if not 1 <= number <= len(self):
            raise PageError(f"There is no page {number}: the file has {len(self)}.")
        return self._scan(number - 1)

    def close(self) -> None:
        self.file.close()

    def contents(self) -> bytes:
        self.file.seek(0)
        return self.file.read()

    def truncated(self) -> PageError:
        return PageError(f"The {self.format} file is truncated: it ends before its data does.")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a decoder raises into a `PageError`, unless the fault was in fetching the bytes."""
        try:
            with self._turn:
                yield
        except (InkmillError, MemoryError):
            raise
        except Exception as error:
            if "truncated" in str(error).lower():
                raise self.truncated() from error
            raise PageError(f"The {self.format} file is damaged or truncated: {str(error).strip()}") from error
        finally:
            if isinstance(self.file, WatchedFile):
                self.file.raise_failure()

    @abstractmethod
    def _open(self) -> int:
        """Read the header and count the pages."""

    @abstractmethod
    def _scan(self, index: int) -> Scan: ...


class WatchedFile(SeekableReader):
    """A file, perhaps remote, whose failures are kept for later.

    Native decoders swallow an exception from a read, and would then blame the page or draw it blank.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.remote: bool = getattr(file, "remote", False)
        self.identity = getattr(file, "identity", None)
        self._failure: BaseException | None = None

    def fileno(self) -> int:
        return self._file.fileno()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        try:
            return b"" if self._failure else self._file.read(size)
        except BaseException as failure:
            self._failure = failure
            return b""

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def close(self) -> None:
        self._file.close()
        super().close()


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PageError(
            f"The image is {width:,} x {height:,} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels."
        )
    if min(width, height) < 1:
        raise PageError("The page has no area.")


def _with_square_pixels(pixels: Pixels, width: int, height: int) -> Pixels:
    scale = max(pixels.shape[1] / width, pixels.shape[0] / height)
    shape = round(height * scale), round(width * scale)
    # Reduced decoding rounds each side on its own, which is not worth a resize.
    if max(abs(shape[0] - pixels.shape[0]) / shape[0], abs(shape[1] - pixels.shape[1]) / shape[1]) < 0.02:
        return pixels
    import cv2

    return cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_LINEAR)
