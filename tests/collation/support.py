"""Ready-made pages beside a text, with no scans."""

from dataclasses import replace

from inkmill.collation.collator import Collator
from inkmill.collation.markup import running_text
from inkmill.collation.overlay import annotated, emended
from inkmill.collation.picture import PageImage
from inkmill.collation.texts import Texts
from inkmill.export.collation import collation_of
from tests.review.support import units

COLUMNS = ["子曰學而時習之不亦說乎", "有朋自遠方來不亦樂乎", "人不知而不慍不亦君子乎"]
TEXT = "子曰：「学而时习之，不亦说乎？有朋自远方来，不亦乐乎？人不知而不愠，不亦君子乎？」"
OTHER_WORKS = "天地玄黃，宇宙洪荒。日月盈昃，辰宿列張。寒來暑往，秋收冬藏。閏餘成歲，律呂調陽。\n"


def misread(page, printed, text, confidence=0.6, **alternatives):
    """With the first glyph that reads `printed` read otherwise."""
    glyph = next(unit for unit in units(page) if unit.text == printed)
    offered = {"alternatives": tuple(alternatives), "alternative_confidences": tuple(alternatives.values())}
    changed = glyph._replace(text=text, confidence=confidence, **offered)
    regions = [changed if region is glyph else region for region in page.regions]
    regions = [
        region._replace(text="".join(unit.text for unit in regions if unit.parent == region.id))
        if region.kind == "line"
        else region
        for region in regions
    ]
    return replace(page, regions=regions, text="\n".join(r.text for r in regions if r.kind == "line"))


def beside(text, *pages):
    """Each page as it is after collation, or None."""
    collator = Collator(Texts([("a.txt", running_text(text.encode(), "a.txt"))]))
    records = [collator.collate(page, PageImage(page)) for page in pages]
    return [record and annotated(emended(page, record), record) for page, record in zip(pages, records, strict=True)]


def variants_on(page):
    found = [(glyph.text, collation_of(glyph)) for glyph in units(page)]
    return [f"{text}:{own.reading}" for text, own in found if own.reading is not None] + [
        f"{text}+{own.added}" for text, own in found if own.added
    ]


def flat(page):
    return page.text.replace("\n", "")
