"""The books pipeline: find the characters, put them in reading order, read them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from inkmill.books.blocks import estimate_skew
from inkmill.books.crops import cut_glyphs, cut_single
from inkmill.books.declarations import BooksDeclarations
from inkmill.books.detection import Locator, first_pixels
from inkmill.books.language_model import Context
from inkmill.books.non_text import other_marks
from inkmill.books.reading_order import lay_out
from inkmill.books.recognition import GlyphReader
from inkmill.books.roles import BODY
from inkmill.books.state import BookState, ReadingOrder
from inkmill.books.transcript import transcribe
from inkmill.decode import Scan
from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.page import Page
from inkmill.pipeline import Pipeline
from inkmill.state import Lazy
from inkmill.vision.arrays import Pixels


class Books(BooksDeclarations, Pipeline):
    gpu_stages = ("detect", "recognize")
    weights = ("characters", "glyphs", "context")

    def __init__(self, models: Models, crops: bool = False, rotate: bool = True) -> None:
        super().__init__(models)
        self.crops, self.rotate = crops, rotate

    @cached_property
    def reader(self) -> GlyphReader:
        return GlyphReader(self.models.network("glyphs"))

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.models.network("characters"), self.reader, self.rotate)

    @cached_property
    def context(self) -> Context:
        return Context(self.models.path("context"), self.reader.alphabet)

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        if self.crops:
            return [self._take_whole(page) for page in pages]
        return [self._find_characters(*decoded) for decoded in self.decoded_ahead(first_pixels, pages)]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        return [self._order(page) for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        states: list[BookState] = [page.state for page in pages]
        readings = self.reader.read_carefully(np.concatenate([state.crops.get() for state in states]))
        starts = np.cumsum([0, *(len(state.characters) for state in states)])
        return [
            transcribe(page, readings.take(start + page.state.order.indices), self.reader.alphabet, self.context)
            for page, start in zip(pages, starts, strict=False)
        ]

    def _find_characters(self, page: Page, scan: Scan, image: Pixels) -> Page:
        view = self.locator.locate(scan, image)
        width, height = scan.size[:: -1 if view.rotation % 180 else 1]
        found, skew = view.found, estimate_skew(view.sure.boxes)
        marks = other_marks(view.overview, view.sure.boxes * (len(view.overview) / len(view.image)))
        state = BookState(
            characters=found.moved(np.divide((width, height), view.image.shape[::-1])),
            crops=Lazy(cut_glyphs(view.image, found.boxes, skew)),
            **{kind: boxes * (height / len(view.overview)) for kind, boxes in marks.items()},
            order=None,
        )
        return replace(page, width=width, height=height, rotation=view.rotation, skew=skew, state=state)

    def _take_whole(self, page: Page) -> Page:
        assert page.scan
        width, height = page.scan.size
        whole = Detections(np.array([[0.0, 0, width, height]]), np.ones(1), np.eye(3)[[BODY]])
        crops, nothing = Lazy(cut_single(page.scan.pixels(longest_side=128))), np.zeros((0, 4))
        state = BookState(whole, crops, rules=nothing, patches=nothing, fishtails=nothing)
        return replace(page, width=width, height=height, state=state)

    def _order(self, page: Page) -> Page:
        state: BookState = page.state
        layout = lay_out(state.characters, state.rules, state.fishtails, page.skew)
        return replace(page, state=replace(state, order=ReadingOrder(*layout.T)))
