"""Bills: find the logo, tell which form it is, and read only that form's fields."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan
from inkmill.errors import SetupError, UsageError
from inkmill.forms.declarations import FormsDeclarations
from inkmill.forms.enrolment.form_file import FORM_FILE, Form, read_forms
from inkmill.forms.fields.far_signs import with_far_signs
from inkmill.forms.fields.locate import LocatedField, check_sample, find_fields, lacks_labels
from inkmill.forms.fields.ocr import read_field
from inkmill.forms.fields.own_text import own_words
from inkmill.forms.matching.identification import Comparison, FormCandidate
from inkmill.forms.matching.library import FormLibrary
from inkmill.forms.matching.logos import DETECTOR, MATCHER, MIN_LOGO_SCORE, find_logos
from inkmill.forms.matching.normalise import NormalisedPage, working_image
from inkmill.forms.report import doubt
from inkmill.forms.state import DetectedLogos, FieldLines
from inkmill.forms.values import parse
from inkmill.lines import rotated_lines
from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.ocr.engines import READER, Ocr, choose_ocr
from inkmill.page import Page, Region
from inkmill.pipeline import Pipeline
from inkmill.vision import orientation
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.boxes import hull, round_and_clip, scaling, transform_box
from inkmill.words import Word

_CONFIDENCE_WITHOUT_ANCHOR = 0.5


class Forms(FormsDeclarations, Pipeline):
    revision = 3
    weights = (DETECTOR, MATCHER, READER)
    file_options = ("forms",)

    def __init__(self, models: Models, forms: str | Path | None = None, engine: str = "auto") -> None:
        super().__init__(models)
        self.folder = forms
        self.ocr_for = cache(lambda language: choose_ocr(models, language, engine))
        self.english = self.ocr_for("eng")

    @cached_property
    def forms(self) -> dict[str, Form]:
        if self.folder is None:
            raise UsageError("The forms pipeline needs --forms, a folder made by `inkmill forms add`.")
        return {form.name: form for form in read_forms(Path(self.folder))}

    @cached_property
    def library(self) -> FormLibrary:
        return FormLibrary(list(self.forms.values()), self.models)

    def check(self) -> None:
        super().check()
        for form in self.forms.values():
            try:
                if form.fields:
                    tesseract.require(form.language)
            except SetupError as error:
                raise SetupError(f"{form.name}/{FORM_FILE}: language: {error}") from error
            for sample in form.samples:
                check_sample(sample, form.language)

    def engines(self) -> dict[str, str]:
        languages = [form.language for form in self.forms.values() if form.fields]
        # A page that matches no form is tried the other ways up, which takes English.
        with suppress(SetupError):
            tesseract.require("eng")
            languages.append("eng")
        return tesseract.versions(*languages)

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        return [self._detect(*decoded) for decoded in self.decoded_ahead(working_image, pages)]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        return [self._classify(page) for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        return [self._recognize(page) if page.label else page for page in pages]

    def _detect(self, page: Page, scan: Scan, image: Pixels) -> Page:
        width, height = scan.size
        languages = sorted({name for form in self.forms.values() if form.fields for name in form.language.split("+")})
        layer = scan.text_layer("+".join(languages)) if languages else None
        words = [word for line in layer.lines for word in line] if layer else []
        return replace(page, width=width, height=height, state=DetectedLogos(image, self._logos(image), words))

    def _logos(self, image: Pixels) -> Detections:
        return find_logos(image, self.models.network(DETECTOR).detect)

    def _identify(
        self, image: Pixels, logos: Array
    ) -> tuple[NormalisedPage, FormCandidate | None, dict[str, LocatedField]]:
        normalised = NormalisedPage.of(image)
        if not self.forms:
            return normalised, None, {}
        comparison = Comparison(normalised, self.library, self.models.network(MATCHER))
        candidates = comparison.candidates(normalised.framed(logos))
        best = candidates[0]
        for candidate in takewhile(lambda each: each.accepted, candidates):
            form = candidate.entry.form
            fields = find_fields(normalised, form, comparison.aligned_samples(candidate.entry)) if form.fields else {}
            if not lacks_labels(fields, candidate.coverage):
                return normalised, candidate, fields
            best = replace(best, lacks_labels=True)
        return normalised, best, {}

    def _classify(self, page: Page) -> Page:
        state: DetectedLogos = page.state
        image, logos, words = state.image, state.logos, state.words
        normalised, best, fields = self._identify(image, logos.boxes)
        if not (best and best.accepted) and (rotation := orientation.estimate(image, self.english).rotation):
            image = orientation.rotated(image, rotation)
            logos = self._logos(image)
            normalised, best, fields = self._identify(image, logos.boxes)
            (words,) = rotated_lines([words], _size(page), rotation)
            width, height = (page.height, page.width) if rotation % 180 else (page.width, page.height)
            page = replace(page, width=width, height=height, rotation=rotation)
        from_image = scaling(np.divide(_size(page), image.shape[::-1]))
        details: dict[str, Any] = {"nearest": None, "score": 0.0, "reason": "no form is enrolled"}
        if best:
            details = {"nearest": best.entry.form.name, "score": round(best.score, 4), "reason": best.reason}
        page = replace(page, skew=normalised.skew, details=details, state=None)
        if best and best.accepted:
            return _labelled(page, best, fields, from_image @ normalised.view.transform, words)
        regions = [
            Region(
                number,
                "logo",
                round_and_clip(transform_box(box, from_image), _size(page)),
                float(logos.scores[number]),
                order=number,
            )
            for number, box in enumerate(logos.boxes[logos.scores > MIN_LOGO_SCORE])
        ]
        return replace(page, regions=regions, flags=("unknown_form",))

    def _recognize(self, page: Page) -> Page:
        form = self.forms[str(page.label)]
        ocr = self.ocr_for(form.language)
        regions = [_read(page, region, form, ocr) if region.kind == "field" else region for region in page.regions]
        fields = [region for region in regions if region.kind == "field"]
        text = "\n".join(field.text for field in fields if field.text)
        return replace(page, regions=regions, text=text, flags=("doubtful_field",) if any(map(doubt, fields)) else ())


def _size(page: Page) -> tuple[int, int]:
    return page.width or 0, page.height or 0


def _labelled(
    page: Page, best: FormCandidate, fields: Mapping[str, LocatedField], from_frame: Array, words: list[Word]
) -> Page:
    """The page with its form, its logo, and a region and the lines to read for each field."""
    form, regions = best.entry.form, []
    state: dict[str, FieldLines] = {}
    if best.entry.sample.logo:
        box = round_and_clip(transform_box(best.entry.features.mark, from_frame @ best.match.transform), _size(page))
        regions.append(Region(0, "logo", box, round(best.score, 4), order=0, label=form.name))
    for order, name in enumerate(form.fields):
        box, confidence = (0, 0, 0, 0), 0.0
        if field := fields.get(name):
            to_page = from_frame @ field.transform
            box = round_and_clip(transform_box(field.box, to_page), _size(page))
            confidence = _CONFIDENCE_WITHOUT_ANCHOR if field.anchor_seen is False else 1.0
            known, known_marks = (
                [own_words(line, words, to_page) for line in each] for each in (field.lines, field.marks)
            )
            state[name] = FieldLines(field.lines, field.box, to_page, known, field.marks, known_marks)
        regions.append(Region(order + 1, "field", box, confidence, order=order, label=name))
    details = {**(page.details or {}), **form.conventions._asdict()}
    return replace(page, label=form.name, confidence=details["score"], regions=regions, details=details, state=state)


def _read(page: Page, field: Region, form: Form, ocr: Ocr) -> Region:
    kind = form.fields[str(field.label)]
    found: FieldLines | None = page.state.get(field.label)
    text, confidence = "", 0.0
    if found and found.lines:
        reading = read_field(found.lines, found.expected, kind, ocr, found.known)
        if reading.text:
            marks = zip(found.marks, found.known_marks, strict=True)
            text, confidence, left, right = with_far_signs(reading, marks, found.expected, ocr)
            _, top, _, bottom = hull(np.array([line.box for line in found.lines]))
            box = transform_box(np.array([left, top, right, bottom]), found.to_page)
            field = field._replace(box=round_and_clip(box, _size(page)))
    details = {"type": kind, **parse(kind, text, form.conventions)._asdict()}
    return field._replace(text=text, confidence=round(field.confidence * confidence, 4), details=details)
