"""A sample with its boxes drawn, to check a form by eye."""

from PIL import Image, ImageDraw, ImageFont

from inkmill.decode import open_document
from inkmill.forms.enrolment.form_file import Form, Sample
from inkmill.page import Box

_MARK, _FIELD, _ANCHOR = "#0057d8", "#d81b00", "#00873c"


def draw_sample(form: Form, sample: Sample) -> Image.Image:
    """The logo or heading in blue, fields in red with their number and type, and anchors in green."""
    with open_document(sample.image) as document:
        picture = Image.fromarray(document.scan(1).pixels(colour=True)).convert("RGB")
    stroke = max(2, round(max(picture.size) / 900))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(7 * stroke)

    def outline(box: Box, colour: str, caption: str = "") -> None:
        draw.rectangle(box, outline=colour, width=stroke)
        draw.text(box[:2], caption, colour, font, "ld", stroke_width=stroke, stroke_fill="white")

    for caption, mark in (("logo", sample.logo), ("heading", sample.heading)):
        if mark:
            outline(mark, _MARK, caption)
    for number, (name, kind) in enumerate(form.fields.items(), 1):
        if place := sample.places.get(name):
            if isinstance(place.anchor, tuple):
                outline(place.anchor, _ANCHOR)
            # The bundled font has Latin letters only.
            outline(place.box, _FIELD, f"{name if name.isascii() else number} ({kind})")
    return picture
