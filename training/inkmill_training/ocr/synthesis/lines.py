"""Lines of print as clean pictures: set in type, typed or written, with what crowds them on a page."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from inkmill.ocr.strips import UNREADABLE, Baseline
from inkmill.vision.arrays import Array, Pixels
from inkmill_training.ocr.synthesis.wording import as_label, prose, random_wording
from inkmill_training.scene.synthesis.typesetting import (
    BASELINE,
    EM,
    LINE_HEIGHT,
    SIDE_MARGIN,
    SIGN_FONTS,
    FontTable,
    LineRenderer,
    RenderedLine,
    renderer_of,
)
from inkmill_training.signatures.synthesis import pen
from inkmill_training.synthesis.augment import log_uniform, wobble
from inkmill_training.synthesis.fonts import find_font
from inkmill_training.synthesis.sampling import pick
from inkmill_training.synthesis.text import HAN, HANGUL, random_string

TEXT_FAMILIES = {
    "fonts-urw-base35": {"NimbusRoman*": 7, "NimbusSans*": 7, "C059*": 5, "P052*": 2, "URWBookman*": 2},
    "fonts-liberation": {"LiberationSerif*": 4, "LiberationSans*": 5},
    "fonts-crosextra-carlito": {"Carlito*": 2},
    "fonts-crosextra-caladea": {"Caladea*": 1},
    "fonts-dejavu-extra": {"DejaVuSans[.C-]*": 2, "DejaVuSerif*": 1},
    "fonts-cmu": {"cmunrm*": 3, "cmunti*": 1, "cmunbx.*": 1, "cmunorm*": 1},
    "fonts-oldstandard": {"OldStandard*": 5},
    "fonts-ebgaramond": {"EBGaramond[01][82]-[RI]*": 2},
    "fonts-adf-baskervald": {"BaskervaldADF*": 3},
    "fonts-adf-accanthis": {"AccanthisADF*": 1},
    "fonts-adf-tribun": {"TribunADF*": 2},
    "fonts-linuxlibertine": {"LinLibertine_R*": 2},
    "fonts-sil-charis": {"CharisSIL*": 1},
    "fonts-gfs-didot": {"GFSDidot*": 1},
    "fonts-fanwood": {"Fanwood*": 1},
    "fonts-lindenhill": {"LindenHill*": 1},
    "fonts-goudybookletter": {"GoudyBookletter*": 1},
}
MACHINE_FAMILIES = {
    "fonts-urw-base35": {"NimbusMono*": 2},
    "fonts-liberation": {"LiberationMono*": 3, "LiberationSansNarrow*": 2},
    "fonts-dejavu-core": {"DejaVuSansMono*": 3},
    "fonts-courier-prime": {"Courier Prime*": 3},
    "fonts-cmu": {"cmuntt*": 2, "cmunbtl*": 1},
    "fonts-terminus": {"TerminusTTF*": 3},
    "fonts-ocr-b": {"OCRB.*": 1},
    "fonts-inconsolata": {"Inconsolata*": 1},
    "fonts-hack": {"Hack-*": 1},
    "fonts-anonymous-pro": {"Anonymous Pro*": 1},
    "fonts-league-mono": {"LeagueMono-[CN]*": 2},
    "fonts-monoid": {"Monoid-*": 1},
    "fonts-agave": {"agave-*": 1},
    "fonts-ipafont-gothic": {"ipag.*": 3},
    "fonts-3270": {"3270*": 1},
    "fonts-dejavu-extra": {"DejaVuSansCondensed*": 2},
}
HAND_FAMILIES = {
    "fonts-breip": {"[Bb]reip*": 1},
    "fonts-dkg-handwriting": {"dkg*": 2},
    "fonts-rufscript": {"Rufscript*": 1},
    "fonts-sjfonts": {"Delphine*": 1, "SteveHand*": 1},
    "fonts-kristi": {"Kristi*": 1},
    "fonts-dancingscript": {"DancingScript*": 1},
}
_TEXT_FONTS, _MACHINE_FONTS, _HAND_FONTS = map(FontTable, (TEXT_FAMILIES, MACHINE_FAMILIES, HAND_FAMILIES))
_TABLES = (*[_TEXT_FONTS] * 17, *[_MACHINE_FONTS] * 11, *[SIGN_FONTS] * 4, _HAND_FONTS)
_OTHER_SCRIPTS = (
    ("DejaVuSerif.ttf", "fonts-dejavu-core", "бвгджзиийклмнпттфцчшщыьюяоеаБГДЖИЛПФЯ"),
    ("DejaVuSans.ttf", "fonts-dejavu-core", "бвгджзиийклмнпттфцчшщыьюяоеаБГДЖИЛПФЯ"),
    ("DejaVuSerif.ttf", "fonts-dejavu-core", "αβγδεζηθκλμξπρστφψωάέΔΘΛΣΩ"),
    ("DejaVuSans.ttf", "fonts-dejavu-core", "אבגדהחטכלמנסעפצקרשת"),
    ("DejaVuSans.ttf", "fonts-dejavu-core", "ﺒﺘﺠﺤﺴﺸﺼﻄﻌﻔﻘﻜﻠﻤﻨﻬﻴﺮﻮﺎ"),
    ("NotoSerifCJK-Regular.ttc", "fonts-noto-cjk", HAN + "のにはをたがでてとしスンルト"),
    ("NotoSansCJK-Regular.ttc", "fonts-noto-cjk", HAN),
    ("NotoSansCJK-Regular.ttc", "fonts-noto-cjk", HANGUL),
)
_ROOM = 22
"""About a line's picture, for its neighbours."""


class LinePicture(NamedTuple):
    image: Pixels
    """Dark on white."""
    text: str
    baseline: Baseline
    ink: Array
    """The box of the line's own."""
    is_machine: bool = False


@dataclass(frozen=True)
class Typeface:
    renderer: LineRenderer
    tracking: float
    stretch: float
    unsteadiness: float
    is_machine: bool
    """A typewriter's or a till's."""

    @staticmethod
    def random(rng: Generator) -> "Typeface":
        table = pick(rng, _TABLES)
        renderer = renderer_of(table.random_path(rng), table is _TEXT_FONTS and rng.random() < 0.04)
        tracking = rng.uniform(-0.035, 0.045) if rng.random() < 0.94 else rng.uniform(0.04, 0.2)
        stretch = log_uniform(rng, 0.55, 1.25) if table is _MACHINE_FONTS else log_uniform(rng, 0.84, 1.14)
        unsteadiness = 1.2 if table is _HAND_FONTS else pick(rng, (0.25, 0.35, 0.45, 0.7))
        return Typeface(renderer, tracking, stretch, unsteadiness, table is _MACHINE_FONTS)

    def fitting(self, words: Iterator[str], width: float, word_gap: float) -> str:
        """As many words as stay within about that many heights of a capital, and at least one."""
        room, chosen = width * self.renderer.cap_height / self.stretch, list[str]()
        space = word_gap * max(self.renderer.advance(" "), 0.24 * EM)
        for word in words:
            room -= self.renderer.advance(word) + self.tracking * EM * (len(word) + 2)
            if room < 0 and chosen:
                break
            chosen.append(word)
            room -= space
        return " ".join(chosen)

    def render(self, text: str, word_gap: float, rng: Generator) -> RenderedLine:
        if not (self.is_machine or self.renderer.small_font) and self.tracking < 0.03 and rng.random() < 0.7:
            text = text.replace("fi", "ﬁ").replace("fl", "ﬂ") if {"ﬁ", "ﬂ"} <= self.renderer.characters else text
        strays = rng.normal(0, self.unsteadiness, (len(text), 2)) * (1.2, 0.8)
        line = self.renderer.render(text, self.tracking, word_gap, strays)
        return replace(line, text=line.text.upper()) if self.renderer.small_font else line


def synthetic_line(rng: Generator, width: float) -> LinePicture:
    """`width` is in heights of a capital."""
    face, roll = Typeface.random(rng), rng.random()
    word_gap = log_uniform(rng, 0.8, 1.3 if face.is_machine else 2.4)
    if roll < 0.012:
        mask, text, box = _joined([foreign_word(rng) for _ in range(1 + int(width / 7))], rng)
        return _among_others(mask, text, box, EM * 0.75, face, rng)
    # Figures and capitals may read the other way up too.
    wording = prose(rng, "en") if roll < 0.024 else random_wording(rng, 0.35 if face.is_machine else 0.68)
    parts = [(face, width)]
    if roll > 0.86:
        share = rng.uniform(0.2, 0.8)
        parts = [(face, share * width), (Typeface.random(rng) if roll > 0.93 else face, (1 - share) * width)]
    runs = [each.render(each.fitting(wording, room, word_gap), word_gap, rng) for each, room in parts]
    if roll > 0.99:
        runs[-1] = foreign_word(rng)
    mask, text, box = _joined(runs, rng)
    if roll < 0.024:
        mask, text = np.roll(mask[::-1, ::-1], 2 * BASELINE - LINE_HEIGHT - 20, 0), _unreadable(text)
        x, y, wide, high = cv2.boundingRect(mask)
        box = np.array([x, y, x + wide, y + high], float)
    if face.unsteadiness > 1:
        mask = wobble(mask, rng, 16, rng.uniform(0.4, 1.3))
    return _among_others(
        mask,
        text,
        box,
        face.renderer.cap_height,
        face,
        rng,
    )


def _unreadable(text: str) -> str:
    return " ".join(UNREADABLE * len(word) for word in text.split())


def foreign_word(rng: Generator, longest: int = 7) -> RenderedLine:
    font, package, letters = pick(rng, _OTHER_SCRIPTS)
    word = renderer_of(find_font(font, package)).render(random_string(rng, letters, int(rng.integers(2, longest + 1))))
    return RenderedLine(_unreadable(word.text), word.mask, word.box)


def _joined(runs: list[RenderedLine], rng: Generator) -> tuple[Pixels, str, Array]:
    """One line of them. What stands between two reads as a space: a gap, a rule to write on, or leader dots."""
    masks = [runs[0].mask]
    for run in runs[1:]:
        between = np.zeros((LINE_HEIGHT, pick(rng, (0, 0, 0, int(rng.integers(20, 110))))), np.uint8)
        if between.shape[1] > 60 and rng.random() < 0.7:
            dotted = np.arange(between.shape[1]) % rng.integers(7, 14) < 4
            between[BASELINE - 4 : BASELINE, dotted] = 255
        elif rng.random() < 0.5:
            between[BASELINE + 2 : BASELINE + 4] = 255
        masks += [between, run.mask]
    mask, boxes = np.hstack(masks), np.array([run.box for run in runs])
    box = np.array([boxes[0, 0], boxes[:, 1].min(), mask.shape[1] - SIDE_MARGIN, boxes[:, 3].max()], float)
    return mask, as_label(" ".join(run.text for run in runs)), box


def _among_others(mask: Pixels, text: str, box: Array, size: float, face: Typeface, rng: Generator) -> LinePicture:
    canvas = cv2.copyMakeBorder(mask, _ROOM, _ROOM, _ROOM, _ROOM, cv2.BORDER_CONSTANT)
    box, baseline = box + _ROOM, BASELINE + _ROOM
    x0, y0, x1, _ = box.astype(int).tolist()
    if rng.random() < 0.5:
        for side in pick(rng, ((-1,), (1,), (-1, 1), (-1, 1))):
            shift = [[1, 0, rng.normal(0, 40)], [0, 1, _ROOM + side * max(size * rng.uniform(1.32, 1.9), 30)]]
            canvas = cv2.max(canvas, cv2.warpAffine(mask[:, ::-1].copy(), np.array(shift), canvas.shape[::-1]))
    for roll in rng.random(2):
        thickness = int(rng.integers(1, 4))
        if roll < 0.06:
            row = baseline + int(rng.integers(1, 9))
            canvas[row : row + thickness, pick(rng, (0, x0, int(rng.integers(x1)))) :] = 255
        elif roll < 0.08:
            canvas[y0 - int(rng.integers(4, 9)) :][:thickness] = 255
        elif roll < 0.11:
            canvas[:, pick(rng, (x0 - 3 - int(rng.integers(2, 10)), x1 + int(rng.integers(2, 10)))) :][
                :, :thickness
            ] = 255
        elif roll < 0.125:
            stroke = pen.fitted(pick(rng, (pen.stray_stroke, pen.monogram))(rng), rng.uniform(60, 200), len(canvas))
            under = canvas[:, rng.integers(x1) :][:, : stroke.shape[1]]
            np.maximum(
                under, (stroke[: len(under), : under.shape[1]] * rng.uniform(0.4, 1)).astype(np.uint8), out=under
            )
    image = cv2.resize(255 - canvas, None, fx=face.stretch, fy=1)
    box[::2] *= face.stretch
    return LinePicture(image, text, Baseline(box[::2], np.full(2, float(baseline)), size), box, face.is_machine)


def line_without_text(rng: Generator, picture: Pixels, width: float) -> LinePicture:
    """A signature, a smudge, a rule or a piece of `picture`."""
    shape, roll = (64, int(max(width, 2) * 24)), rng.random()
    if roll < 0.45:
        drawing = pick(rng, (pen.scribble, pen.scribble, pen.monogram, pen.smudge, pen.stray_stroke))(rng)
        image = 255 - pen.fitted(drawing, min(shape[1], 300), shape[0])
    elif roll < 0.6:
        image = np.full(shape, 255, np.uint8)
        image[30 : rng.integers(32, 36), np.arange(shape[1]) % rng.integers(6, 22) < rng.integers(3, 20)] = 0
    else:
        top, left = (
            int(rng.integers(max(side - wanted, 1))) for side, wanted in zip(picture.shape, shape, strict=True)
        )
        image = picture[top : top + shape[0], left : left + shape[1]]
    box = np.array([0, 16, image.shape[1], 48], float)
    return LinePicture(image, "", Baseline.filling(box), box)
