"""The signatures pipeline: find places and marks, tell what each place holds, then read whose it is."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inkmill import tesseract
from inkmill.decode import SUFFIXES, Scan
from inkmill.decode.pdf import PdfScan
from inkmill.errors import UsageError
from inkmill.files.walk import suffix_of
from inkmill.nets.models import Models
from inkmill.ocr.engines import READER, choose_ocr
from inkmill.page import Page, Verdict
from inkmill.pipeline import Pipeline
from inkmill.signatures.acceptance import rejudged, with_marks
from inkmill.signatures.crops import CROP_SIDE, squared
from inkmill.signatures.declarations import SignaturesDeclarations
from inkmill.signatures.digital import INTACT, DigitalSignature, digital_signatures, read_trust_roots
from inkmill.signatures.evidence import PAGE_PICTURE, colour_of, page_picture
from inkmill.signatures.findings import PageFindings
from inkmill.signatures.notes import notes_on
from inkmill.signatures.ocr import own_text_of
from inkmill.signatures.opening import OPENING_PAGES, Opening, opening_of
from inkmill.signatures.pdf_fields import attachments
from inkmill.signatures.places.finder import MODELS, PlaceFinder
from inkmill.signatures.policy import DEFAULT_ACCEPTED, Policy
from inkmill.signatures.preprocess import PreprocessedPage, preprocess
from inkmill.signatures.revisions import change_after_signing
from inkmill.signatures.state import ClassifiedPage, DetectedPage
from inkmill.signatures.templates import given_places, read_template
from inkmill.signatures.verdict import judge_contract
from inkmill.vision.imaging import longest_side_for

_CROP_THRESHOLD = 0.5
_PICTURED_NOTES = {"announcement", "stamp", "audit_trail", "changed"}


class Signatures(SignaturesDeclarations, Pipeline):
    revision = 6
    weights = (*MODELS, READER)
    gpu_stages = ("classify",)
    file_options = ("fields", "trust_roots")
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
        trust_roots: str | Path | None = None,
        engine: str = "auto",
    ) -> None:
        super().__init__(models)
        if crops and fields:
            raise UsageError("--fields gives places on whole pages, so it does not go with --crops.")
        self.ocr, self.rotate, self.crops = choose_ocr(models, lang, engine), rotate, crops
        self.policy = Policy.parse(accept, optional)
        self.template = read_template(Path(fields)) if fields else []
        self.trust_roots = read_trust_roots(Path(trust_roots)) if trust_roots else []
        self.finder = PlaceFinder(models, self.ocr)
        self.judges_documents = not crops

    def check(self) -> None:
        super().check()
        if not self.crops:
            tesseract.require(self.ocr.language)

    def engines(self) -> dict[str, str]:
        return {} if self.crops else tesseract.versions(self.ocr.language)

    def detect(self, pages: Sequence[Page]) -> list[Page]:
        if self.crops:
            return [self._whole_crop(page, page.scan) for page in pages if page.scan]
        decoded = self.decoded_ahead(lambda scan: preprocess(scan, self.ocr, self.rotate), pages)
        return [self._detect(*each) for each in decoded]

    def classify(self, pages: Sequence[Page]) -> list[Page]:
        return [
            (self._classify_crop if self.crops else self._find_places)(page) if page.state is not None else page
            for page in pages
        ]

    def recognize(self, pages: Sequence[Page]) -> list[Page]:
        return [self._read_places(page) if page.state else page for page in pages]

    def rejudge(self, page: Page) -> Page:
        return rejudged(page, self.policy)

    def judge(self, pages: Sequence[Page]) -> Verdict:
        return judge_contract(pages, self.policy, len(self.template))

    def _detect(self, page: Page, scan: Scan, preprocessed: PreprocessedPage) -> Page:
        image, own_text = preprocessed.image, own_text_of(scan, preprocessed.from_scan, self.ocr.language)
        proposals = self.finder.propose(image, own_text)
        notes = notes_on(image, own_text, self.ocr, bool(proposals))
        signatures = digital_signatures(scan.document, self.trust_roots) if isinstance(scan, PdfScan) else []
        details = (notes or {}) | _file_notes(scan, signatures)
        given, facts = given_places(self.template, page.number, scan, preprocessed, signatures)
        # An audit trail shows copies of the signatures, and has no place of its own.
        has_work = bool(len(given) or (proposals and "audit_trail" not in details))
        if len(scan.document) > 1:
            wants_opening = has_work
        else:
            # A lone page is worth the time if it opens a folder of pages, or may be all of a signed contract.
            is_first = page.number <= OPENING_PAGES and all(pair[0] == 1 for pair in details.get("page_numbers", ()))
            is_whole = has_work and bool(own_text or len(proposals.pens))
            wants_opening = is_first and notes is not None and (is_whole or suffix_of(page.document) not in SUFFIXES)
        opening = opening_of(scan, image, self.ocr, self.rotate) if wants_opening else Opening()
        if opening.kind:
            details["opening"] = opening.as_json(page.number if len(scan.document) == 1 else opening.page)
        is_pictured = bool(_PICTURED_NOTES & details.keys())
        colour = colour_of(scan, preprocessed) if has_work or is_pictured else None
        detected = DetectedPage(image, colour, preprocessed.to_page, own_text, proposals, given, facts, opening.parties)
        return replace(
            page,
            status="ok" if has_work or details or notes is not None else "blank",
            width=preprocessed.size[0],
            height=preprocessed.size[1],
            rotation=preprocessed.rotation,
            skew=preprocessed.skew,
            details=details or None,
            evidence={PAGE_PICTURE: page_picture(image, colour)} if is_pictured or page.number == 1 else {},
            state=detected if has_work else None,
        )

    def _find_places(self, page: Page) -> Page:
        detected: DetectedPage = page.state
        found = self.finder.find(
            detected.image, detected.own_text, detected.proposals, detected.given, only_given=bool(self.template)
        )
        return replace(page, state=ClassifiedPage(detected, found) if found.places or found.marks else None)

    def _read_places(self, page: Page) -> Page:
        findings = PageFindings(page.state, self.ocr, (page.width or 0, page.height or 0))
        page = replace(page, evidence={**page.evidence, **findings.evidence()})
        return with_marks(page, findings.regions(), findings.seen(), self.policy)

    @staticmethod
    def _whole_crop(page: Page, scan: Scan) -> Page:
        width, height = scan.size
        square = squared(scan.pixels(longest_side_for(scan.size, CROP_SIDE)))
        return replace(page, width=width, height=height, state=square)

    def _classify_crop(self, page: Page) -> Page:
        probability = float(self.finder.signed_probabilities(page.state[None])[0][0])
        signed = probability >= _CROP_THRESHOLD
        confidence = round(probability if signed else 1 - probability, 4)
        return replace(page, label="signed" if signed else "unsigned", confidence=confidence, state=None)


def _file_notes(scan: Scan, signatures: list[DigitalSignature]) -> dict[str, Any]:
    """What a PDF holds beside the looks of this page."""
    if not isinstance(scan, PdfScan):
        return {}
    notes = {
        "digital_signatures": signatures if scan.index == 0 else None,
        "changed": all(each["integrity"] == INTACT for each in signatures) and change_after_signing(scan),
        "attachments": attachments(scan.document, scan.index),
    }
    return {key: note for key, note in notes.items() if note}
