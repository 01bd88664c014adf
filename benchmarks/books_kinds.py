"""Errors and flags of the books pipeline on each kind of page, on synthetic pages.

    python benchmarks/books_kinds.py SHARED WORK [PAGES_OF_EACH_KIND]

The pages come from the generator that training uses, but in typefaces and with text that training leaves out.
Needs the training fonts, and Debian's fonts-arphic-bkai00mp.
"""

import json
import sys
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from books import referee, run_job

from inkmill.books.roles import IN_MARGIN
from inkmill.page import UNREADABLE
from inkmill_training.books.corpus import HAN
from inkmill_training.books.dataset import BookDataset, is_validation
from inkmill_training.books.synthesis.generator import PageGenerator
from inkmill_training.books.synthesis.leaves import LEAF_KINDS
from inkmill_training.books.synthesis.typefaces import FONTS, HANDS, FontSpec, font_typeface, hand_typeface

UNSEEN_FONTS = {
    "bkai": FontSpec("fonts-arphic-bkai00mp", ("bkai00mp.ttf",), 2),
    "un-shinmun": FontSpec("fonts-unfonts-extra", ("UnShinmun.ttf",), 1),
    "noto-serif-tc": FontSpec("fonts-noto-cjk", ("NotoSerifCJK-Regular.ttc",), 1, index=3),
}


def write_pages(dataset: BookDataset, folder: Path, count: int, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    text = HAN.findall(
        "".join(row.get("text") or "" for row in dataset.rows("more", "index.jsonl") if is_validation(row))
    )
    characters, cache = (
        "".join(sorted({*text, *(c for c in dataset.counts if not HAN.match(c))})),
        dataset.work / "fonts",
    )
    characters += "一二三四五六七八九十"
    generator = PageGenerator(dataset, rng, flatness=1, real_share=0)
    FONTS.update(UNSEEN_FONTS)
    generator.fonts = [font_typeface(name, characters, cache) for name in UNSEEN_FONTS]
    generator.fonts += [hand_typeface(HANDS + number, characters, cache) for number in (10, 30)]
    generator.text = cycle(text)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    with (folder / "truth.jsonl").open("w", encoding="utf-8") as truth:
        for kind in LEAF_KINDS:
            for number in range(count):
                size = rng.uniform(26, 40)
                height = round(size * rng.uniform(22, 32))
                page = generator.page((height, round(height * rng.choice([0.66, 0.66, 0.66, 1.3]))), size, 0.7, kind)
                body = [
                    c or UNREADABLE
                    for c, m in zip(page.characters, page.attributes[:, IN_MARGIN], strict=True)
                    if not m
                ]
                row = {"image": f"images/{kind}-{number}.jpg", "kind": kind, "text": "".join(body)}
                if not row["text"].isprintable():
                    row["text"] = None
                cv2.imwrite(str(folder / row["image"]), page.image)
                print(json.dumps(row, ensure_ascii=False), file=truth)


def main(shared: Path, work: Path, count: int) -> None:
    write_pages(BookDataset(shared / "data", work), work / "kinds", count)
    run_job(work / "kinds/images", work / "kinds-read")
    print(
        json.dumps(referee(shared, "score.py", "wide", work / "kinds/truth.jsonl", work / "kinds-read", "--by", "kind"))
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else 200)
