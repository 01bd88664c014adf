"""The books pipeline: find the characters, put them in reading order, read them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from inkmill.books.areas import find_areas
from inkmill.books.blocks import estimate_skew
from inkmill.books.crops import cut_single
from inkmill.books.declarations import BooksDeclarations
from inkmill.books.detection import Locator, ScanView, first_pixels
from inkmill.books.language_model import Context
from inkmill.books.latin import LatinReader, LatinRun, cut_strips, join_words
from inkmill.books.links import Linker
from inkmill.books.reading_order import lay_out
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import BODY, HORIZONTAL, IN_MARGIN, KINDS, LAYOUT_MAPS, WRITING, is_word
from inkmill.books.segmentation import Segmenter
from inkmill.books.state import BookState, PageAreas
from inkmill.books.stops import with_printed_stops
from inkmill.books.transcript import transcribe
from inkmill.decode import Scan
from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill.state import Lazy

_MAX_HELD_PIXELS = 12_000_000
_WEAK_SCORE = 0.35


class Books(BooksDeclarations, Pipeline):
    gpu_stages = ("detect", "recognize")
    revision = 4
    weights = ("characters", "recuts", "links", "glyphs", "easy-glyphs", "context", "cloze", "scene-words")

    def __init__(self, models: Models, crops: bool = False, rotate: bool = True) -> None:
        super().__init__(models)
        self.crops, self.rotate = crops, rotate

    @cached_property
    def reader(self) -> GlyphReader:
        # A classifier that was taught a collection must see every character of it.
        has_cascade = self.models.is_bundled("glyphs") or not self.models.is_bundled("easy-glyphs")
        return GlyphReader(self.models.network("glyphs"), self.models.network("easy-glyphs") if has_cascade else None)

    @cached_property
    def latin_reader(self) -> LatinReader:
        return LatinReader(self.models.network("scene-words"))

    @cached_property
    def locator(self) -> Locator:
        detector = self.models.network("characters")
        has_layout = "layout_maps" in detector.settings
        layout = detector if has_layout else Models(device=self.models.device).network("characters")
        return Locator(detector, layout, self.reader, self.rotate)

    @cached_property
    def segmenter(self) -> Segmenter:
        return Segmenter(self.models.path("recuts"), self.reader)

    @cached_property
    def linker(self) -> Linker:
        return Linker(self.models.path("links"))

    @cached_property
    def context(self) -> Context:
        return Context(self.models.path("context"), self.models.path("cloze"), self.reader.alphabet)

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        if self.crops:
            return [self._take_whole(page) for page in pages]
        detected: list[Page] = []
        for group in self._located(pages):
            some, scans, views = zip(*group, strict=True)
            detected += map(self._find_characters, some, scans, self.segmenter(views))
        return detected

    def _located(self, pages: Sequence[Page]) -> Iterator[list[tuple[Page, Scan, ScanView]]]:
        """In groups that hold a bounded number of pixels."""
        held: list[tuple[Page, Scan, ScanView]] = []
        for group in self.decoded_in_groups(first_pixels, pages):
            some, scans, inks = zip(*group, strict=True)
            held += zip(some, scans, self.locator.locate(scans, inks), strict=True)
            if sum(view.image.size for *_, view in held) > _MAX_HELD_PIXELS:
                yield held
                held = []
        if held:
            yield held

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        return [
            replace(page, state=replace(page.state, order=lay_out(page.state, page.skew, self.linker)))
            for page in pages
        ]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        states: list[BookState] = [page.state for page in pages]
        crops = np.concatenate([state.crops.get() for state in states])
        # A weak box that also reads badly is dropped, and the margin is no part of the text.
        matters = [(state.characters.scores > _WEAK_SCORE) & (state.attributes[:, IN_MARGIN] < 0.9) for state in states]
        readings = self.reader.read_carefully(crops, np.concatenate(matters))
        starts = np.cumsum([0, *(len(state.characters) for state in states)])
        return [
            transcribe(
                page,
                readings.take(np.arange(start, end)),
                self._read_latin(page.state),
                self.reader,
                self.linker,
                self.context,
            )
            for page, start, end in zip(pages, starts, starts[1:], strict=False)
        ]

    def _find_characters(self, page: Page, scan: Scan, view: ScanView) -> Page:
        view = with_printed_stops(view, self.reader)
        width, height = scan.size[:: -1 if view.rotation % 180 else 1]
        is_level = view.attributes(view.sure)[:, HORIZONTAL].sum() > len(view.sure) / 2
        found, skew = join_words(view), estimate_skew(view.sure.boxes, is_level)
        state = BookState(
            characters=found.moved(np.divide((width, height), view.image.shape[::-1])),
            attributes=view.attributes(found),
            crops=Lazy(view.crops(found, skew)),
            latin_strips=Lazy(cut_strips(view, found)),
            areas=find_areas(view, height / len(view.image)),
        )
        return replace(page, width=width, height=height, rotation=view.rotation, skew=skew, state=state)

    def _take_whole(self, page: Page) -> Page:
        assert page.scan
        width, height = page.scan.size
        state = BookState(
            characters=Detections(np.array([[0.0, 0, width, height]]), np.ones(1), np.eye(len(KINDS))[[BODY]]),
            attributes=np.eye(len(LAYOUT_MAPS))[[WRITING]],
            crops=Lazy(cut_single(page.scan.pixels(longest_side=128))),
            latin_strips=Lazy([]),
            areas=PageAreas(*np.zeros((len(PageAreas._fields), 0, 4))),
        )
        return replace(page, width=width, height=height, state=state)

    def _read_latin(self, state: BookState) -> dict[int, LatinRun]:
        words = np.flatnonzero(is_word(state.characters)).tolist()
        return dict(zip(words, self.latin_reader.read(state.latin_strips.get()), strict=True)) if words else {}
