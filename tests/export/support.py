"""Pages made by rule, and the two PDF readers that look at what is exported."""

import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
from lxml import etree
from PIL import Image

from inkmill.page import Page, Region
from inkmill.words import enclosing
from inkmill_worker.exporting.run import export

SIZE = 900, 1300
COLUMNS = ("子曰學而時習之(馬曰子者/男子通稱)不亦說乎", "有朋自𥙊遠方〓來不亦樂乎", "人", "(包曰同門/曰朋)人不知而不慍")


def book_page(document="a.jpg", number=1, columns=COLUMNS, margin="論語卷一", lean=0.0, rotation=0):
    """Columns are written as the text export writes them. A space leaves a gap. `lean` is a slope."""
    lines, glyphs = [], []
    for order, column in enumerate([*columns, *filter(None, [margin])]):
        label, members = "body" if order < len(columns) else "margin", []
        for text, row, shift, y in _typeset(column):
            x, half = round(800 - 90 * order + shift - lean * y), 14 if row else 27
            facts = ("note" if row else label, text, ("曰", "𠮷"), (0.05, 0.01), row and {"row": row})
            identity = len(glyphs) + len(members)
            members.append(
                Region(identity, "glyph", (x - half, y, x + half, y + 50), 0.9, 1000 + order, identity, *facts)
            )
        box, text = enclosing(glyph.box for glyph in members), "".join(glyph.text for glyph in members)
        lines.append(Region(1000 + order, "line", box, 0.9, None, order, label, text))
        glyphs += members
    text = "\n".join(line.text for line in lines if line.label == "body")
    return Page(document, number, "ok", None, *SIZE, rotation, text=text, confidence=0.9, regions=[*lines, *glyphs])


def _typeset(column):
    row, y, start, end = None, 100, 0, 0
    for character in column:
        if character == "(":
            row, start = "right", y
        elif character == "/":
            row, end, y = "left", y, start
        elif character == ")":
            row, y = None, max(y, end)
        else:
            if character != " ":
                yield character, row, {None: 0, "right": 15, "left": -15}[row], y
            y += 58 + ord(character) % 9


def print_page(document="a.jpg", number=1, rows=("Signed & <sealed> today", "by the second party"), lean=0.0):
    regions = []
    for order, row in enumerate(rows):
        parent, x, words = len(regions), 60, []
        for at, text in enumerate(row.split(" "), parent + 1):
            y = round(100 + 45 * order + lean * x)
            words.append(Region(at, "word", (x, y, x + 16 * len(text), y + 30), 0.8, parent, at, text=text))
            x += 16 * len(text) + 14
        regions += [Region(parent, "line", enclosing(word.box for word in words), 0.8, order=order, text=row), *words]
    return Page(document, number, "ok", None, *SIZE, text="\n".join(rows), confidence=0.8, regions=regions)


def with_glyphs(page, changes):
    """`changes` gives new fields for glyphs by their text. `collation` goes into the details."""

    def changed(region):
        fields = dict(changes.get(region.text, {})) if region.kind == "glyph" else {}
        if "collation" in fields:
            fields["details"] = {**(region.details or {}), "collation": fields.pop("collation")}
        return region._replace(**fields)

    return replace(page, regions=[changed(region) for region in page.regions])


def with_row(page, text, direction, y):
    """Adds a horizontal line of glyphs: first in order if it is above the columns, else last."""
    line, order = 2000 + y, y - 100
    lefts = [200 + 50 * at for at in range(len(text))][:: -1 if direction == "rtl" else 1]
    glyphs = [
        Region(line + 1 + at, "glyph", (x, y, x + 40, y + 40), 0.9, line, at, "body", character)
        for at, (character, x) in enumerate(zip(text, lefts, strict=True))
    ]
    box, details = enclosing(glyph.box for glyph in glyphs), {"direction": direction}
    row = Region(line, "line", box, 0.9, None, order, "body", text, details=details)
    rows = [text, page.text] if order < 0 else [page.text, text]
    return replace(page, regions=[*page.regions, row, *glyphs], text="\n".join(rows))


def blank_page(document, number=1, size=SIZE, rotation=0):
    return Page(document, number, "blank", None, *size, rotation, text="")


def picture(size=SIZE, mode="RGB"):
    """No turn, mirror or swap of colours leaves it the same."""
    image = Image.new("RGB", size, "white")
    image.paste("black", (0, 0, size[0] // 2, size[1] // 4))
    image.paste("red", (size[0] // 2, size[1] // 2, size[0], size[1] * 3 // 4))
    return image.convert(mode, dither=Image.Dither.NONE)


def with_scans(folder, pages):
    for page in pages:
        (path := folder / page.document).parent.mkdir(parents=True, exist_ok=True)
        picture().rotate(page.rotation, expand=True).save(path, "JPEG")
    return folder


def exported(job, format, **options):
    outcome = export(job, format, out := job.parent / format, **{"workers": 1} | options)
    assert not outcome.problems
    return out


def files_in(folder):
    """Without the export's record of them."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def pdfium_hits(page, phrase, size=SIZE):
    """The box of each hit, in pixels."""
    text, (width, height) = page.get_textpage(), page.get_size()
    hits = []
    with closing(text.search(phrase)) as search:
        while hit := search.get_next():
            written = [at for at in range(hit[0], sum(hit)) if text.get_text_range(at, 1) not in ("\r", "\n", " ")]
            left, bottom, right, top = enclosing(map(text.get_charbox, written))
            hits.append(np.array([left, height - top, right, height - bottom]) * size[0] / width)
    return hits


def poppler_words(path):
    """For each page, its words with their boxes as shares of the page's width."""
    done = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, check=True)
    assert not done.stderr
    return [
        [
            (word.text, np.array([float(word.get(edge)) for edge in ("xMin", "yMin", "xMax", "yMax")]) / width)
            for word in page
        ]
        for page in etree.fromstring(done.stdout).iter("{*}page")
        for width in [float(page.get("width"))]
    ]


def difference(page, expected, side=256):
    """How unlike a PDF page looks to the pixels, from 0 to 255."""
    drawn = page.render(side / max(page.get_size())).to_pil().convert("RGB")
    small = [
        np.asarray(image.resize((16, 16), Image.Resampling.BOX), float) for image in (drawn, expected.convert("RGB"))
    ]
    assert abs(drawn.width / max(drawn.size) - expected.width / max(expected.size)) < 0.02
    return np.abs(small[0] - small[1]).mean()
