"""PDFs whose text is not what it seems."""

import io

import pikepdf
from fontTools import subset
from fontTools.ttLib import TTFont
from pikepdf import Dictionary, Name
from PIL import ImageFont

from inkmill.export.pdf.font import unicode_map
from tests.inputs.samples import pdf

ROWS = (
    "The keeper of the mill entered 3,867 sacks",
    "of barley in the ledger on 29 October 1954,",
    "and paid the carrier $410.75 for his work.",
)


def typeset(rows=ROWS, x=20, y=160, size=12, show=lambda row: f"({row})"):
    return " ".join(f"BT /F {size} Tf {x} {y - 20 * at} Td {show(row)} Tj ET" for at, row in enumerate(rows))


def edited(data, change, **options):
    with pikepdf.open(io.BytesIO(data)) as document:
        change(document)
        document.save(file := io.BytesIO(), **options)
    return file.getvalue()


def _map(document, pairs, code_bytes):
    rows = [
        f"1 beginbfchar <{code:0{2 * code_bytes}x}> <{text.encode('utf-16-be').hex()}> endbfchar"
        for code, text in pairs
    ]
    return document.make_stream(unicode_map(rows, code_bytes))


def mismapped(claims, rows=ROWS, content="", **options):
    """In Helvetica, with a map that gives `claims[character]` for each character in it."""

    def change(document):
        pairs = [(ord(letter), claims.get(letter, letter)) for letter in {*"".join(rows), *claims}]
        document.pages[0].Resources.Font.F.ToUnicode = _map(document, pairs, 1)

    return edited(pdf(f"{typeset(rows)} {content}", **options), change)


def embedded(claims, rows=ROWS, font="DejaVuSerif.ttf", mapped=True):
    """The same with an embedded subset, which names its glyphs nowhere else."""
    letters = sorted(set("".join(rows)))
    program = TTFont(ImageFont.truetype(font).path, fontNumber=0)
    subsetter = subset.Subsetter(subset.Options(layout_features=[], hinting=False))
    subsetter.populate(text="".join(letters))
    subsetter.subset(program)
    names, em = program.getBestCmap(), program["head"].unitsPerEm
    codes = {letter: program.getGlyphID(names[ord(letter)]) for letter in letters}
    program["cmap"].tables = []
    program.save(file := io.BytesIO())
    if "CFF " in program:
        # Such a font is addressed by its character identifiers.
        codes = {letter: int(names[ord(letter)].removeprefix("cid")) for letter in letters}
        file = io.BytesIO(program.getTableData("CFF "))
    widths = {code: 1000 * program["hmtx"][names[ord(letter)]][0] // em for letter, code in codes.items()}

    def change(document):
        descriptor = Dictionary(
            FontName=Name.Subset, Flags=4, Ascent=900, Descent=-200, FontFile2=document.make_stream(file.getvalue())
        )
        system = Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0)
        descendant = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=Name.Subset,
            CIDSystemInfo=system,
            CIDToGIDMap=Name.Identity,
            FontDescriptor=descriptor,
            W=[part for code, width in widths.items() for part in (code, [width])],
        )
        if "CFF " in program:
            descriptor.FontFile3, descendant.Subtype = descriptor.FontFile2, Name.CIDFontType0
            descriptor.FontFile3.Subtype = Name.CIDFontType0C
            del descriptor.FontFile2, descendant.CIDToGIDMap
        own = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type0,
            BaseFont=Name.Subset,
            Encoding=Name("/Identity-H"),
            DescendantFonts=[descendant],
        )
        if mapped:
            own.ToUnicode = _map(document, [(codes[letter], claims.get(letter, letter)) for letter in letters], 2)
        document.pages[0].Resources.Font.F = document.make_indirect(own)

    content = typeset(rows, show=lambda row: f"<{''.join(f'{codes[letter]:04x}' for letter in row)}>")
    return edited(pdf(content, (340, 200)), change)


def portfolio(files):
    def change(document):
        document.Root.Collection = Dictionary(View=Name.D)
        for name, data in files.items():
            document.attachments[name] = pikepdf.AttachedFileSpec(document, data, filename=name)

    return edited(pdf(typeset(["Open this in another viewer."])), change)
