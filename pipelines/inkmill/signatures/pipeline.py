"""The signatures pipeline: find marks and spaces, ask whether each is signed, then read whose it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from inkmill import tesseract
from inkmill.decode import Scan
from inkmill.errors import UsageError
from inkmill.nets.detection import Detections, suppress
from inkmill.nets.models import Models
from inkmill.page import Page, Verdict
from inkmill.pipeline import Pipeline
from inkmill.signatures.acceptance import rejudged, with_marks
from inkmill.signatures.crops import CROP_SIDE, DETECTOR_AREA, classifier_input, squared
from inkmill.signatures.declarations import SignaturesDeclarations
from inkmill.signatures.findings import PageFindings
from inkmill.signatures.ocr import own_text_of
from inkmill.signatures.places.page_lines import find_layout
from inkmill.signatures.places.slots import find_slots
from inkmill.signatures.places.templates import given_places, read_template
from inkmill.signatures.policy import DEFAULT_ACCEPTED, Policy
from inkmill.signatures.preprocess import PreprocessedPage, preprocess
from inkmill.signatures.state import ClassifiedPage, DetectedPage
from inkmill.signatures.verdict import judge_contract
from inkmill.vision.arrays import Array, Pixels
from inkmill.vision.imaging import longest_side_for, resized, scale_to_area

_MIN_DETECTION_SCORE, _CLEAR_MARK_SCORE = 0.2, 0.38
_CROP_THRESHOLD = 0.5
# As logits. The second network is the stricter; the allowance gives 0.5% false alarms on the held-out pages.
_DECISIVE_LOGIT, _SECOND_NETWORK_BIAS = 4.0, 0.55
_ATTENTION_SIDE = CROP_SIDE // 16


class Signatures(SignaturesDeclarations, Pipeline):
    revision = 2
    weights = ("signature-marks", "signature-crops", "signature-doubts")
    file_options = ("fields",)
    judging_options = ("accept", "optional")

    def __init__(
        self,
        models: Models,
        lang: str = "eng",
        fields: str | Path | None = None,
        accept: str = DEFAULT_ACCEPTED,
        optional: str = "",
        rotate: bool = True,
        crops: bool = False,
    ) -> None:
        super().__init__(models)
        if crops and fields:
            raise UsageError("--fields gives places on whole pages, so it does not go with --crops.")
        self.language, self.rotate, self.crops = lang, rotate, crops
        self.policy = Policy.parse(accept, optional)
        self.template = read_template(Path(fields)) if fields else []
        self.judges_documents = not crops

    def check(self) -> None:
        super().check()
        if not self.crops:
            tesseract.require(self.language)

    def engines(self) -> dict[str, str]:
        return {} if self.crops else tesseract.versions(self.language)

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        if self.crops:
            return [self._whole_crop(page, page.scan) for page in pages if page.scan]
        decoded = self.decoded_ahead(lambda scan: preprocess(scan, self.language, self.rotate), pages)
        return [self._detect(*each) for each in decoded]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        return [
            (self._classify_crop if self.crops else self._classify_zones)(page) if page.state is not None else page
            for page in pages
        ]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        return [self._read_places(page) if page.state else page for page in pages]

    def rejudge(self, page: Page) -> Page:
        return rejudged(page, self.policy)

    def judge(self, pages: Sequence[Page]) -> Verdict:
        return judge_contract(pages, self.policy, len(self.template))

    def _detect(self, page: Page, scan: Scan, preprocessed: PreprocessedPage) -> Page:
        marks = self._find_marks(preprocessed.image)
        plain = marks.boxes[(marks.class_shares[:, 0] >= 0.5) & (marks.scores >= _CLEAR_MARK_SCORE)]
        layout, own_text = (
            find_layout(preprocessed.image, plain, any(name in self.language for name in ("chi", "jpn", "kor"))),
            own_text_of(scan, preprocessed.from_scan),
        )
        given, fields, invisible = given_places(self.template, page.number, scan, preprocessed)
        slots = (
            given
            if self.template
            else given + find_slots(layout, plain, preprocessed.image.shape, bool(own_text and own_text.born_digital))
        )
        detected = DetectedPage(
            preprocessed.image,
            np.ones(len(preprocessed.image), bool),
            preprocessed.to_page,
            layout,
            marks,
            slots,
            own_text,
            fields,
        )
        has_work = bool(slots or len(marks)) or detected.heading() is not None
        return replace(
            page,
            status="ok" if has_work or invisible or len(layout.phrases) else "blank",
            width=preprocessed.size[0],
            height=preprocessed.size[1],
            rotation=preprocessed.rotation,
            skew=preprocessed.skew,
            details={"invisible_signatures": invisible} if invisible else None,
            state=detected.trimmed() if has_work else None,
        )

    def _find_marks(self, image: Pixels) -> Detections:
        scale = scale_to_area(image, DETECTOR_AREA)
        found = (
            self.models.network("signature-marks")
            .detect(resized(image, scale, quick=True), _MIN_DETECTION_SCORE)
            .moved(1 / scale)
        )
        found = Detections(found.boxes, found.scores.astype(float), found.class_shares.astype(float))
        # A seal may lie over a signature, so each kind is thinned by itself. Signatures come first, best first.
        is_seal = found.class_shares[:, 1] > 0.5
        return Detections.joined([suppress(found.take(kind), 0.5) for kind in (~is_seal, is_seal)])

    def _classify_zones(self, page: Page) -> Page:
        detected: DetectedPage = page.state
        zones, inked = detected.zones(), detected.inked_zones()
        probabilities, attention = np.zeros(len(zones)), np.zeros((len(zones), _ATTENTION_SIDE, _ATTENTION_SIDE))
        if len(inked):
            probabilities[inked], attention[inked] = self._probabilities(
                np.array([detected.square(zone) for zone in zones[inked]])
            )
        return replace(page, state=ClassifiedPage(detected, probabilities, attention))

    def _probabilities(self, squares: Array) -> tuple[Array, Array]:
        """For each square, the probability that it is signed, and the logits of the attention."""
        inputs = classifier_input(squares)
        logits, attention = self.models.network("signature-crops")(inputs)
        if len(doubtful := np.flatnonzero(np.abs(logits) < _DECISIVE_LOGIT)):
            (second, _), first = self.models.network("signature-doubts")(inputs[doubtful]), logits[doubtful]
            logits[doubtful] = (first + second) / 2 + _SECOND_NETWORK_BIAS
        return 1 / (1 + np.exp(-logits[:, 0].clip(-30, 30))), attention[:, 0]

    def _read_places(self, page: Page) -> Page:
        findings = PageFindings(page.state, self.language, (page.width or 0, page.height or 0))
        places, evidence = findings.regions()
        seen = findings.seen(places)
        details = {**(page.details or {}), "exhibit": exhibit} if (exhibit := findings.exhibit()) else page.details
        return with_marks(replace(page, evidence=evidence, details=details), places, seen, self.policy)

    @staticmethod
    def _whole_crop(page: Page, scan: Scan) -> Page:
        width, height = scan.size
        square = squared(scan.pixels(longest_side_for(scan.size, CROP_SIDE)))
        return replace(page, width=width, height=height, state=square)

    def _classify_crop(self, page: Page) -> Page:
        probability = float(self._probabilities(page.state[None])[0][0])
        signed = probability >= _CROP_THRESHOLD
        confidence = round(probability if signed else 1 - probability, 4)
        return replace(page, label="signed" if signed else "unsigned", confidence=confidence, state=None)
