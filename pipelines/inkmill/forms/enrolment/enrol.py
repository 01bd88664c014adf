"""Learning a form from a sample: what the user does not say is inferred, and written into the form file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from types import MappingProxyType
from typing import Any

import cv2
import numpy as np
import tomlkit

from inkmill import tesseract
from inkmill.decode import Scan
from inkmill.errors import SetupError, UsageError
from inkmill.forms.enrolment.form_file import (
    FORM_FILE,
    FORMAT_VERSION,
    Form,
    box_mistake,
    form_folder,
    parse_form,
    read_form,
)
from inkmill.forms.enrolment.sample_features import cache_features
from inkmill.forms.fields.anchors import Label, infer_address, infer_anchor, infer_heading, locate_anchor
from inkmill.forms.fields.lines import InkStrip, letter_height
from inkmill.forms.fields.ocr import read_field, read_words
from inkmill.forms.matching.logos import DETECTOR, MIN_LOGO_SCORE, find_logos
from inkmill.forms.matching.normalise import PRINT_HEIGHT, NormalisedPage, framed, working_image
from inkmill.forms.values import FIELD_TYPES, Conventions, FieldType, infer_type, proven_conventions
from inkmill.nets.models import Models
from inkmill.ocr.engines import Ocr, choose_ocr
from inkmill.page import Box
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import areas, intersections, round_and_clip, scaling, sizes, transform_box

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_MIN_BOLD_LOGO_SCORE = 0.4
_MIN_PROOF_CONFIDENCE = 0.6
_NEW_FILE = f"""\
# An inkmill form. Boxes are [x0, y0, x1, y1] in pixels of their sample.
version = {FORMAT_VERSION}

[fields] # each is one of {", ".join(FIELD_TYPES)}
"""


def enrol(
    folder: Path,
    name: str,
    scan: Scan,
    fields: Mapping[str, Box] = _NOTHING,
    logo: Box | None = None,
    *,
    heading: Box | None = None,
    types: Mapping[str, str] = _NOTHING,
    anchors: Mapping[str, str] = _NOTHING,
    language: str | None = None,
    date_order: str | None = None,
    decimal_mark: str | None = None,
    models: Models | None = None,
) -> Form:
    """Add `scan` as a sample of the form `name`, which is made if it is new. A refusal changes nothing."""
    home, models = form_folder(folder, name), models or Models()
    known = read_form(home) if (home / FORM_FILE).exists() else None
    _check_request(scan, fields, {"logo": logo, "heading": heading}, types, anchors, known)
    new = _NewSample(scan, fields, models, language or (known.language if known else None))
    if fields or language:
        tesseract.require(new.ocr.language)

    document = tomlkit.parse((home / FORM_FILE).read_text(encoding="utf-8-sig") if known else _NEW_FILE)
    kinds: dict[str, Any] = {**(known.fields if known else {}), **types}
    for field in fields:
        kinds.setdefault(field, None)
        kinds[field] = kinds[field] or infer_type(field, new.text(field))
    document.setdefault("fields", tomlkit.table()).update(
        {k: v for k, v in kinds.items() if not known or known.fields.get(k) != v}
    )
    proven = new.conventions(kinds)
    settings = {
        "language": new.ocr.language,
        "date_order": date_order or document.get("date_order") or proven.date_order,
        "decimal_mark": decimal_mark or document.get("decimal_mark") or proven.decimal_mark,
    }
    document.update({key: value for key, value in settings.items() if value and document.get(key) != value})

    suffix, picture = _picture(scan)
    image = next(
        path for number in count(1) if not any(home.glob(f"{number}.*")) for path in [home / f"{number}{suffix}"]
    )
    sample = tomlkit.table()
    sample.update({"image": image.name, "size": list(scan.size)})
    by_heading = known is not None and not any(each.logo for each in known.samples)
    sample.update(new.marks(logo, heading, models, by_heading))
    if fields:
        sample["fields"] = {}
    for field in fields:
        sample["fields"][field] = new.place(field, kinds[field], anchors.get(field))
    sample.trivia.indent = "\n"
    document.setdefault("samples", tomlkit.aot()).append(sample)
    return _commit(home, tomlkit.dumps(document), image, picture, models)


def _check_request(
    scan: Scan,
    fields: Mapping[str, Box],
    marks: Mapping[str, Box | None],
    types: Mapping[str, str],
    anchors: Mapping[str, str],
    known: Form | None,
) -> None:
    boxes = {f"the {mark}": box for mark, box in marks.items() if box} | {
        f"field {name}": box for name, box in fields.items()
    }
    for what, box in boxes.items():
        if mistake := box_mistake(box, scan.size):
            raise UsageError(f"The box of {what} {mistake}.")
    if any(not name.strip() or not name.isprintable() for name in fields):
        raise UsageError("A field needs a name of printable characters.")
    for name in [*(name for name in types if not known or name not in known.fields), *anchors]:
        if name not in fields:
            raise UsageError(f"There is no field {name!r} to give a type or an anchor to.")
    for name, kind in types.items():
        if kind not in FIELD_TYPES:
            raise UsageError(f"The type of field {name} is one of {', '.join(FIELD_TYPES)}, not {kind!r}.")


def _picture(scan: Scan) -> tuple[str, bytes]:
    if original := scan.jpeg():
        return ".jpg", original
    return ".png", cv2.imencode(".png", scan.pixels(), [cv2.IMWRITE_PNG_COMPRESSION, 3])[1].tobytes()


def _commit(home: Path, text: str, image: Path, picture: bytes, models: Models) -> Form:
    """Write the form file last and in one step, so that an interruption leaves the form as it was."""
    home.mkdir(parents=True, exist_ok=True)
    image.write_bytes(picture)
    try:
        form = parse_form(home, text)
    except SetupError as error:
        image.unlink()
        with suppress(OSError):
            home.rmdir()
        raise UsageError(str(error)) from error
    for sample in form.samples:
        cache_features(sample, models)
    partial = home / f".{FORM_FILE}.partial"
    partial.write_text(text, encoding="utf-8")
    partial.replace(home / FORM_FILE)
    return form


class _NewSample:
    """A new sample, and what can be inferred from it."""

    def __init__(self, scan: Scan, fields: Mapping[str, Box], models: Models, language: str | None) -> None:
        self.size, self.fields = scan.size, fields
        self.normalised = NormalisedPage.of(working_image(scan))
        self.view = self.normalised.view
        self.frame = scaling(np.divide(scan.size, self.view.image.shape[::-1])) @ self.view.transform
        self.boxes = {name: framed(box, self.frame) for name, box in fields.items()}
        self.lines = {}
        for name, box in self.boxes.items():
            self.lines[name] = InkStrip(self.view, box, letter_height(self.view, box), 0).lines(box, (box[0], box[2]))
        self.ocr = choose_ocr(models, language or self._likely_language(choose_ocr(models, "kor")))

    def _likely_language(self, korean: Ocr) -> str:
        """Korean if it is installed and its reader is confident of Hangul in or beside the fields, and else English."""
        with suppress(SetupError):
            tesseract.require("kor")
            rows = [box - (25 * PRINT_HEIGHT, 0, 0, 0) for box in list(self.boxes.values())[:6]]
            lines = [line for row in rows for line in InkStrip(self.view, row, 1.2 * PRINT_HEIGHT, 0).lines(row)[:1]]
            words = [word for line in lines for word in read_words(line, korean)]
            hangul = sum(len(re.findall("[가-힣]", word.text)) for word in words if word.confidence > 0.85)
            if hangul >= max(3, 0.15 * sum(len(word.text) for word in words)):
                return "kor+eng"
        return "eng"

    def text(self, name: str) -> str:
        return read_field(self.lines[name], self.boxes[name], "text", self.ocr).text

    def conventions(self, kinds: Mapping[str, FieldType]) -> Conventions:
        """The settings that the sample's values prove, where they were read with confidence and agree."""
        proofs = []
        for name, box in self.boxes.items():
            if kinds[name] in ("date", "amount"):
                reading = read_field(self.lines[name], box, kinds[name], self.ocr)
                if reading.confidence > _MIN_PROOF_CONFIDENCE:
                    proofs.append(proven_conventions(kinds[name], reading.text))
        settings = [set(values) - {None} for values in zip(*proofs, strict=True)]
        return Conventions(*(values.pop() if len(values) == 1 else None for values in settings))

    def marks(self, logo: Box | None, heading: Box | None, models: Models, by_heading: bool) -> dict[str, Any]:
        """The form file's entries for the logo and the heading."""
        found = None
        if not logo and not heading:
            logos = [] if by_heading else list(self._logos(models))
            # Lower down, a stamp or a sticker is likelier than a logo, and other bills would not have it.
            high = [box for box in logos if box[1] < 0.2 * self.normalised.extent[3] + 5 * PRINT_HEIGHT]
            found = None if high else infer_heading(self.normalised, self.ocr)
            if not found and not logos:
                raise UsageError(
                    "The sample shows no logo and no heading that can be read. Is it upright? "
                    "Give the box of one with --logo or --heading."
                )
            logo = None if found else self._pixels((high or logos)[0])
        if logo and not heading and self.boxes:
            found = infer_address(self.view, framed(logo, self.frame), list(self.boxes.values()), self.ocr)
        marks: dict[str, Any] = {key: list(box) for key, box in (("logo", logo), ("heading", heading)) if box}
        if found:
            marks["heading"] = tomlkit.item(list(self._pixels(found.box))).comment(found.text)
        return marks

    def place(self, name: str, kind: FieldType, words: str | None) -> Any:
        """The form file's entry for a field. Empty `words` mean that it has no anchor."""
        box, label = self.boxes[name], None
        if words is None:
            others = [other for other_name, other in self.boxes.items() if other_name != name]
            label = infer_anchor(self.view, box, kind, others, self.ocr)
        elif words:
            found = locate_anchor(self.view, self.frame, self.size, box, words, self.ocr.language)
            if found is None:
                raise UsageError(f"The anchor {words!r} of field {name} cannot be read in the sample.")
            label = Label(words, found)
        place = tomlkit.inline_table()
        place["box"] = list(self.fields[name])
        if label:
            place["anchor"] = list(self._pixels(label.box))
            place.comment(" ".join(label.text.split()))
        return place

    def _logos(self, models: Models) -> Iterator[Array]:
        """The likely logos, best first. A doubtful one must be large and bold, as handwriting and words are not."""
        found = find_logos(self.view.image, models.network(DETECTOR).detect)
        values = np.reshape(list(self.boxes.values()), (-1, 4))
        for box, score in zip(self.normalised.framed(found.boxes), found.scores, strict=True):
            letters_high = sizes(box)[1] / PRINT_HEIGHT
            bold = letters_high > 4 and self.view.cut(box, 1).mean() < 210
            in_field = intersections(box[None], values).sum() > 0.3 * areas(box)
            if score > (_MIN_BOLD_LOGO_SCORE if bold else MIN_LOGO_SCORE) and letters_high > 2.2 and not in_field:
                yield box

    def _pixels(self, box: Array) -> Box:
        return round_and_clip(transform_box(box, self.frame), self.size)
