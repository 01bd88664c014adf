"""Synthesise the sample pages and their transcriptions. Needs Debian's fonts-cns11643-kai.

The text opens the Analects, with Zhu Xi's notes in double rows.
"""

import re
import tempfile
from pathlib import Path

import cv2
import numpy as np

from inkmill.books.roles import MARGIN, NOTE
from inkmill_training.books.synthesis.canvas import Canvas
from inkmill_training.books.synthesis.typefaces import Typeface, font_typeface
from inkmill_training.books.synthesis.typesetting import Run, Style, Typesetter
from inkmill_training.synthesis.augment import noise, wobble

LEAVES = [
    [
        "論語卷之一",
        "學而第一(此為書之首篇故所/記多務本之意)",
        "子曰學而時習之不亦說乎(學之為言/效也)",
        "有朋自遠方來不亦樂乎(朋同/類也)人不知",
        "而不慍不亦君子乎(君子成/德之名)",
        "有子曰其為人也孝弟而好犯上者",
        "鮮矣不好犯上而好作亂者未之有也",
        "(有子孔子弟子/名若善事父母)君子務本本立而道生",
    ],
    [
        "孝弟也者其為仁之本與",
        "子曰巧言令色鮮矣仁(巧好/令善)",
        "曾子曰吾日三省吾身為人謀而不忠",
        "乎與朋友交而不信乎傳不習乎",
        "子曰道千乘之國敬事而信節用而愛",
        "人使民以時(道治也千乘/諸侯之國)",
        "子曰弟子入則孝出則弟謹而信汎愛",
        "眾而親仁行有餘力則以學文",
    ],
]
SIZE, PITCH, LEFT, TOP, BOTTOM, SHAPE = 52, 76, 56, 150, 1050, (1120, 800)


def set_leaf(columns: list[str], number: str, face: Typeface, rng: np.random.Generator) -> np.ndarray:
    setter = Typesetter(rng, Canvas(np.zeros(SHAPE, np.uint8)), [face], iter(""), SIZE, Style(gap=3 / SIZE))
    right, ink = LEFT + PITCH * (len(columns) + 1), setter.canvas.ink
    for index, column in enumerate(columns):
        x, y = right - (index + 0.5) * PITCH, TOP + 10.0
        cv2.line(ink, (round(x - PITCH / 2), TOP), (round(x - PITCH / 2), BOTTOM), 255, 2)
        for body, first, second in re.findall(r"([^()]+)|\((.+?)/(.+?)\)", column):
            runs = [(Run(x, SIZE, SIZE), body), (Run(x + 18, 32, 42, NOTE), first), (Run(x - 18, 32, 42, NOTE), second)]
            y = max(setter.set_run(run, y, BOTTOM, text) for run, text in runs)
    fold = LEFT + PITCH // 2
    fishtail = np.array([(-38, 0), (38, 0), (38, 52), (0, 26), (-38, 52)], np.int32) + np.array([fold, 400], np.int32)
    cv2.fillPoly(ink, [fishtail], 255)
    setter.set_run(Run(fold, 40, 38, MARGIN), 470, BOTTOM, "論語卷一")
    setter.set_run(Run(fold, 40, 38, MARGIN), 900, BOTTOM, number)
    cv2.rectangle(ink, (LEFT, TOP), (right, BOTTOM), 255, 7)
    return ink


def printed(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    cover = (wobble(ink, rng, 24, 0.7) / 255 * (1.25 + 0.14 * noise(rng, SHAPE, 3))).clip(0, 1)
    shade = (1 + 0.025 * noise(rng, SHAPE, 120) + 0.012 * noise(rng, SHAPE, 2)) * (1 - 0.85 * cover)
    return (shade[..., None] * (178, 212, 230)).clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    rng, folder = np.random.default_rng(0), Path(__file__).parent
    with tempfile.TemporaryDirectory() as cache:
        face = font_typeface("tw-kai", "".join(sorted(set(str(LEAVES) + "二"))), Path(cache))
        for index, (columns, number) in enumerate(zip(LEAVES, "一二", strict=True), 1):
            page = printed(set_leaf(columns, number, face, rng), rng)
            cv2.imwrite(str(folder / f"book/leaf-{index}.jpg"), page, [cv2.IMWRITE_JPEG_QUALITY, 80])
            text = re.sub("[()/]", "", "\n".join(columns))
            (folder / f"book-truth/leaf-{index}.txt").write_text(text + "\n", encoding="utf-8")
