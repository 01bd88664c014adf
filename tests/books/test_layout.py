import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.books.reading_order import lay_out
from inkmill.books.roles import BODY, MARGIN, NOTE
from inkmill.nets.detection import Detections

NONE = np.zeros((0, 4))
PITCH = 60


def column(x, parts, top=0):
    """Boxes and roles in reading order. A number is that many body characters, a pair a note, None a gap."""
    glyphs, y = [], top
    for part in parts:
        if part is None:
            y += 44
            continue
        rows = [(0, 40, part, BODY)] if isinstance(part, int) else [(14, 25, part[0], NOTE), (-14, 25, part[1], NOTE)]
        for offset, width, count, role in rows:
            left = x + offset - width / 2
            glyphs += [((left, y + 44 * row, left + width, y + 44 * row + 40), role) for row in range(count)]
        y += 44 * rows[0][2]
    return glyphs


def block(columns, right=1000, top=0):
    return [glyph for index, parts in enumerate(columns) for glyph in column(right - index * PITCH, parts, top)]


def laid_out(glyphs, rules=NONE, fishtails=NONE, seed=0):
    """The layout of the boxes, shuffled and jittered, with indices as they were given."""
    rng = np.random.default_rng(seed)
    shuffle = rng.permutation(len(glyphs))
    boxes = np.array([box for box, _ in glyphs], float) + rng.uniform(-1.5, 1.5, (len(glyphs), 4))
    found = Detections(boxes, np.full(len(glyphs), 0.9), np.eye(3)[[role for _, role in glyphs]]).take(shuffle)
    layout = lay_out(found, np.array(rules, float), np.array(fishtails, float), 0)
    return shuffle[layout[:, 0]].tolist(), layout[:, 1].tolist(), layout[:, 2].tolist()


def in_order(glyphs, **marks):
    return laid_out(glyphs, **marks)[0] == list(range(len(glyphs)))


notes = st.integers(1, 5).flatmap(lambda length: st.tuples(st.just(length), st.integers(length - 1, length)))
passages = st.lists(st.tuples(notes, st.integers(1, 5)), min_size=1, max_size=3).map(lambda pairs: sum(pairs, ()))
columns = st.one_of(passages, passages.map(lambda parts: parts[1:]), st.just(((9, 9),)), st.just((12,)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(columns, min_size=1, max_size=8), st.integers(0, 99))
def test_any_mix_of_body_and_notes_reads_in_order(page, seed):
    glyphs = block(page)
    order, lines, roles = laid_out(glyphs, seed=seed)
    assert order == list(range(len(glyphs)))
    assert roles == [role for _, role in glyphs]
    assert lines[-1] == len(page) - 1


def test_verse_with_level_gaps_reads_straight_down():
    assert in_order(block([(5, None, 5, None, 5, None, 5)] * 8))


def test_tiers_parted_by_a_rule_read_upper_first():
    assert in_order(block([(8,)] * 8) + block([(8,)] * 8, top=380), rules=[(540, 362, 1030, 366)])


def test_a_spread_of_tiered_pages_reads_the_right_page_whole():
    pages = [block([(6,)] * 8, right, top) for right in (1200, 500) for top in (0, 290)]
    rules = [(750, 272, 1230, 276), (50, 272, 530, 276)]
    assert in_order([glyph for tier in pages for glyph in tier], rules=rules)


def test_the_column_with_the_fishtail_is_margin():
    glyphs = block([(12,)] * 3 + [(3, None, None, 2)] + [(12,)] * 3)
    order, _, roles = laid_out(glyphs, fishtails=[(792, 150, 848, 190)])
    assert [index for index, role in zip(order, roles, strict=True) if role == MARGIN] == list(range(36, 41))


def test_a_blot_in_a_full_column_does_not_make_it_margin():
    glyphs = block([(12,)] * 3 + [(5, None, 6)] + [(12,)] * 3)
    assert MARGIN not in laid_out(glyphs, fishtails=[(798, 222, 842, 260)])[2]


def test_notes_above_the_frame_are_margin():
    head = [(box, MARGIN) for box, _ in column(880, [(3, 3)], top=-170)]
    glyphs = block([(12,)] * 6) + head
    order, _, roles = laid_out(glyphs, rules=[(660, -20, 1040, -14)])
    assert (order[:72], roles) == (list(range(72)), [BODY] * 72 + [MARGIN] * 6)
