"""Bills: find the logo, tell which form it is, and read only that form's fields."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from inkmill import orientation, tesseract
from inkmill.arrays import Array, Pixels
from inkmill.boxes import hull
from inkmill.errors import SetupError, UsageError
from inkmill.forms.fields import check_sample, find_fields
from inkmill.forms.files import FORM_FILE, Form, read_forms
from inkmill.forms.identification import Candidate, Comparison
from inkmill.forms.library import Library
from inkmill.forms.lines import Line
from inkmill.forms.logos import DETECTOR, MATCHER, find_logos
from inkmill.forms.overview import Overview, working_image
from inkmill.forms.reading import read_field
from inkmill.forms.sheets import doubt
from inkmill.forms.values import parse
from inkmill.imaging import moved_box, scaling, whole
from inkmill.nets.detection import Detections
from inkmill.nets.models import Models
from inkmill.page import Page, Region
from inkmill.pipeline import Pipeline

_LIKELY_LOGO = 0.4


class Forms(Pipeline):
    weights = (DETECTOR, MATCHER)
    file_options = ("forms",)

    def __init__(self, models: Models, forms: str | Path | None = None) -> None:
        super().__init__(models)
        self.folder = forms

    @cached_property
    def forms(self) -> dict[str, Form]:
        if self.folder is None:
            raise UsageError("The forms pipeline needs --forms, a folder made by `inkmill forms add`.")
        if not (found := read_forms(Path(self.folder))):
            raise SetupError("The --forms folder holds no form. Add one with `inkmill forms add`.")
        return {form.name: form for form in found}

    @cached_property
    def library(self) -> Library:
        return Library(list(self.forms.values()), self.models)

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

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        return [self._detect(page) for page in pages]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        return [self._classify(page) for page in pages]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        return [self._recognize(page) if page.label else page for page in pages]

    def _detect(self, page: Page) -> Page:
        assert page.scan is not None
        image, (width, height) = working_image(page.scan), page.scan.size
        logos = self._logos(image)
        attachments = {"image": image, "logos": logos.boxes, "logo_scores": logos.scores}
        return replace(page, width=width, height=height, attachments=attachments)

    def _logos(self, image: Pixels) -> Detections:
        return find_logos(image, self.models.network(DETECTOR).detect)

    def _compare(self, image: Pixels, logos: Array) -> tuple[Comparison, Candidate]:
        overview = Overview.of(image)
        comparison = Comparison(overview, self.library, self.models.network(MATCHER))
        return comparison, comparison.candidates(overview.framed(logos))[0]

    def _classify(self, page: Page) -> Page:
        image, logos, scores = (page.attachments[name] for name in ("image", "logos", "logo_scores"))
        comparison, best = self._compare(image, logos)
        if not best.accepted and (rotation := orientation.estimate(image).rotation):
            image = orientation.turned(image, rotation)
            found = self._logos(image)
            logos, scores = found.boxes, found.scores
            comparison, best = self._compare(image, logos)
            width, height = (page.height, page.width) if rotation % 180 else (page.width, page.height)
            page = replace(page, width=width, height=height, rotation=rotation)
        size, form = (page.width or 0, page.height or 0), best.entry.form
        from_image = scaling(np.divide(size, image.shape[::-1]))
        from_frame = from_image @ comparison.page.view.transform
        details = {"nearest": form.name, "score": round(best.score, 4), "reason": best.reason}
        page = replace(page, skew=comparison.page.skew, details=details, attachments={})
        if not best.accepted:
            seen = [(moved_box(box, from_image), float(score)) for box, score in zip(logos, scores, strict=True)]
            regions = [
                Region(n, "logo", whole(box, size), score)
                for n, (box, score) in enumerate(seen)
                if score > _LIKELY_LOGO
            ]
            return replace(page, regions=regions, flags=("unknown_form",))

        regions, attachments = [], {}
        if best.entry.sample.logo:
            box = whole(moved_box(best.entry.study.mark, from_frame @ best.sighting.transform), size)
            regions.append(Region(0, "logo", box, best.score, order=0, label=form.name))
        found_fields = find_fields(comparison.page, form, comparison.aligned_samples(best.entry)) if form.fields else {}
        for order, name in enumerate(form.fields):
            field = found_fields.get(name)
            if field is None:
                regions.append(Region(order + 1, "field", (0, 0, 0, 0), 0.0, order=order, label=name))
                continue
            to_page = from_frame @ field.transform
            box = whole(moved_box(field.box, to_page), size)
            regions.append(Region(order + 1, "field", box, 0.5 if field.lost_anchor else 1.0, order=order, label=name))
            attachments |= {f"{order}.box": field.box, f"{order}.transform": to_page}
            for row, line in enumerate(field.lines):
                attachments |= {f"{order}.{row}.{part}": array for part, array in line._asdict().items()}
        details |= form.conventions._asdict()
        return replace(
            page, label=form.name, confidence=best.score, regions=regions, details=details, attachments=attachments
        )

    def _recognize(self, page: Page) -> Page:
        form = self.forms[str(page.label)]
        regions = [_read(page, region, form) if region.kind == "field" else region for region in page.regions]
        fields = [region for region in regions if region.kind == "field"]
        text = "\n".join(field.text for field in fields if field.text)
        return replace(page, regions=regions, text=text, flags=("doubtful_field",) if any(map(doubt, fields)) else ())


def _read(page: Page, field: Region, form: Form) -> Region:
    kind, parts = form.fields[str(field.label)], page.attachments
    rows = takewhile(lambda row: f"{field.order}.{row}.box" in parts, count())
    lines = [Line(*(parts[f"{field.order}.{row}.{part}"] for part in Line._fields)) for row in rows]
    text, confidence = "", 0.0
    if lines:
        text, confidence, left, right = read_field(lines, parts[f"{field.order}.box"], kind, form.language)
        if text:
            _, top, _, bottom = hull(np.array([line.box for line in lines]))
            box = moved_box(np.array([left, top, right, bottom]), parts[f"{field.order}.transform"])
            field = field._replace(box=whole(box, (page.width or 0, page.height or 0)))
    details = {"type": kind, **parse(kind, text, form.conventions)._asdict()}
    return field._replace(text=text, confidence=round(field.confidence * confidence, 4), details=details)
