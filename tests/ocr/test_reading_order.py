"""Pages are drawn in characters: a character is half a line's height wide, and three spaces part two lines."""

import re
import textwrap
from itertools import zip_longest

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

import inkmill
from inkmill.printed.reading_order import LevelLine, rows_in_order

WORDS = "the mill has ground barley for every farm in this valley since its old bridge was built of stone"


def prose(seed, width, count):
    text = " ".join(np.random.default_rng(seed).choice(WORDS.split(), width * count))
    return textwrap.wrap(text, width)[:count]


def beside(*columns, width, gutter=3):
    return ["".join(cell.ljust(width + gutter) for cell in row) for row in zip_longest(*columns, fillvalue="")]


def read(page, parted_by=3):
    lines = []
    for row, text in enumerate(page):
        for run in re.finditer(rf"\S+(?: {{1,{parted_by - 1}}}\S+)*", text):
            ends = np.array([word.span() for word in re.finditer(r"\S+", run[0])]) + run.start()
            lines.append(LevelLine(5.0 * ends, 11 * row, 11 * row + 10, run[0].split()))
    lines = [lines[index] for index in np.random.default_rng(0).permutation(len(lines))]
    return [" ".join(word for index, span in row for word in lines[index].words[span]) for row in rows_in_order(lines)]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.integers(4, 20), min_size=1, max_size=4), st.integers(26, 50))
def test_columns_are_read_down_between_what_spans_them(counts, width):
    columns = [prose(seed, width, count) for seed, count in enumerate(counts)]
    above, below = (prose(seed, (width + 3) * len(counts), 2) for seed in (8, 9))
    page = [*above, "", "", *beside(*columns, width=width), "", "", *below]
    assert read(page) == [*above, *(line for column in columns for line in column), *below]


def test_lines_that_were_joined_across_a_gutter_are_parted():
    left, right = prose(0, 30, 12), prose(1, 30, 12)
    assert read(beside(left, right, width=30, gutter=2), parted_by=6) == left + right


def test_a_speck_in_the_gutter_does_not_end_the_columns():
    left, right = ([line.ljust(30, "s") for line in prose(seed, 30, 12)] for seed in (0, 1))
    page = beside(left, right, width=30)
    page[6] = f"{left[6]} . {right[6]}"
    assert [line.removesuffix(" .").removeprefix(". ") for line in read(page)] == left + right


def test_a_table_is_read_by_its_rows():
    rows = [(f"Barley meal, sack of {n} kg", "Lower Weir Mill Company", f"{n}.50") for n in range(10, 22)]
    assert read(beside(*zip(*rows, strict=True), width=28)) == list(map(" ".join, rows))


def test_a_caption_that_the_columns_run_about_comes_last():
    left, right = ([*prose(seed, 40, 4), *prose(seed + 2, 26, 5), *prose(seed + 4, 40, 4)] for seed in (0, 1))
    middle = [*[""] * 5, "THE MILL", "IN 1906"]
    page = [
        one.ljust(43) + other if row not in range(4, 9) else one.ljust(36) + inset.ljust(21) + other
        for row, (one, inset, other) in enumerate(zip_longest(left, middle, right, fillvalue=""))
    ]
    assert read(page) == [*left, *right, "THE MILL", "IN 1906"]


def test_a_printed_page_of_columns_over_a_table(tmp_path):
    page, font = Image.new("L", (1300, 1100), 255), ImageFont.truetype("LiberationSerif-Regular.ttf", 28)
    draw, columns = ImageDraw.Draw(page), [prose(seed, 45, 9) for seed in (0, 1)]
    draw.text((330, 40), "The Lower Weir", 0, font.font_variant(size=90))
    for x, column in zip((70, 660), columns, strict=True):
        draw.multiline_text((x, 190), "\n".join(column), 0, font, spacing=9)
    table = [("Item", "Sacks", "Price"), ("Barley", "12", "140.00"), ("Winter oats", "7", "63.50")]
    for row, cells in enumerate(table):
        for column, cell in enumerate(cells):
            draw.rectangle((70 + 380 * column, 640 + 56 * row, 450 + 380 * column, 696 + 56 * row), None, 0, 2)
            draw.text((86 + 380 * column, 652 + 56 * row), cell, 0, font)
    page.save(tmp_path / "page.png")
    (read,) = inkmill.read(tmp_path, "print")
    assert read.text.splitlines() == ["The Lower Weir", *columns[0], *columns[1], *map(" ".join, table)]
