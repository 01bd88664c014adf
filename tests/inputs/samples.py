"""Small files for the tests of inputs."""

import io
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inkmill.errors import PageError
from inkmill_worker.sources import Entry, Opener, list_sources

PROSE = (
    "The mill stands beside the lower weir and has ground barley for the valley since the old bridge was built. "
    "Each harvest the keeper enters the sacks in a ledger, with the date and the name of the farm that sent them."
)


def printed_page(text=PROSE, size=(1000, 420), font=None, width=52):
    page = Image.new("L", size, 255)
    lines = "\n".join(textwrap.wrap(text, width))
    ImageDraw.Draw(page).multiline_text((70, 70), lines, 0, font or ImageFont.load_default(32), spacing=16)
    return page


def marked(size=(120, 80)):
    """White, with a dark block in the top left corner only."""
    image = Image.new("RGB", size, "white")
    image.paste((20, 20, 120), (0, 0, size[0] // 3, size[1] // 3))
    return image


def is_upright(pixels):
    top_left, *others = (pixels[y, x].mean() for y in (2, -3) for x in (2, -3))
    return top_left < 90 and min(others) > 200


def noise(size=(160, 120)):
    return Image.fromarray(np.random.default_rng(0).integers(0, 255, size[::-1], np.uint8))


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def stream(data, keys=""):
    return f"<< {keys} /Length {len(data)} >>\nstream\n".encode() + data + b"\nendstream"


def picture(image, keys=""):
    space = {"L": "DeviceGray", "RGB": "DeviceRGB"}[image.mode]
    size = f"/Width {image.width} /Height {image.height}"
    keys = f"/Subtype /Image {size} /ColorSpace /{space} /BitsPerComponent 8 /Filter /DCTDecode {keys}"
    return stream(encoded(image, "JPEG", quality=90), keys)


def pdf(content, size=(300, 200), page="", image=b"null", catalogue="", pages=1):
    """Pages that draw `content`, in which /F is Helvetica and /I is `image`."""
    resources = "/Resources << /Font << /F 4 0 R >> /XObject << /I 5 0 R >> >>"
    kids = " ".join(f"{6 + index} 0 R" for index in range(pages))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalogue} >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {pages} >>",
        stream(content.encode()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        image,
        *[f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {size[0]} {size[1]}] /Contents 3 0 R {resources} {page} >>"]
        * pages,
    ]
    data, table = bytearray(b"%PDF-1.7\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(data):010} 00000 n \n"
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body if isinstance(body, bytes) else body.encode())
    count = len(objects) + 1
    ending = f"xref\n0 {count}\n{table}trailer << /Size {count} /Root 1 0 R >>\nstartxref\n{len(data)}\n%%EOF\n"
    return bytes(data) + ending.encode()


def scanned_pdf(image, content="", keys="", **options):
    """At 144 dpi."""
    width, height = image.width / 2, image.height / 2
    drawing = f"q {width} 0 0 {height} 0 0 cm /I Do Q {content}"
    return pdf(drawing, (width, height), image=picture(image, keys), **options)


def widths(*sources, exclude=()):
    """Each file that the sources hold, with the width of its first page or why it failed."""
    found = []
    with Opener() as opener:
        for entry in (item for item in list_sources(sources, exclude) if isinstance(item, Entry)):
            opener.prefetch(entry)
            try:
                found.append((entry.document, opener.open(entry).scan(1).size[0]))
            except PageError as error:
                found.append((entry.document, str(error)))
    return found
