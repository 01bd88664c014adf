import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.books import roles
from inkmill.books.columns import order_columns
from inkmill.books.links import SLOTS, Linker, Links
from inkmill.books.reading_order import lay_out
from inkmill.books.roles import BODY, MARGIN, NOTE, PUNCTUATION_MARK, WORD
from inkmill.books.state import BookState, PageAreas
from inkmill.nets.detection import Detections
from inkmill.nets.models import Models

NONE = np.zeros((0, 4))
PITCH = 60
LINKER = Linker(Models().path("links"))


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


def rows(count, length, left=0, top=0):
    corners = [(left + 44 * place, top + PITCH * row) for row in range(count) for place in range(length)]
    return [((x, y, x + 40, y + 40), BODY) for x, y in corners]


def laid_out(glyphs, rules=NONE, seed=0, horizontal=0, margin_votes=None):
    """The layout of the boxes, shuffled and jittered, with indices as they were given."""
    rng, kinds = np.random.default_rng(seed), np.array([kind for _, kind in glyphs])
    shuffle = rng.permutation(len(glyphs))
    boxes = np.array([box for box, _ in glyphs], float) + rng.uniform(-1.5, 1.5, (len(glyphs), 4))
    found = Detections(boxes, np.full(len(glyphs), 0.9), np.eye(len(roles.KINDS))[kinds])
    attributes = np.zeros((len(glyphs), len(roles.LAYOUT_MAPS)))
    attributes[:, roles.IN_MARGIN] = kinds == MARGIN if margin_votes is None else margin_votes
    attributes[:, roles.HORIZONTAL] = horizontal
    areas = PageAreas(np.array(rules, float), NONE, NONE, NONE)
    order = lay_out(BookState(found.take(shuffle), attributes[shuffle], None, None, areas), 0, LINKER)
    return order._replace(indices=shuffle[order.indices])


def in_order(glyphs, **options):
    return laid_out(glyphs, **options).indices.tolist() == list(range(len(glyphs)))


notes = st.integers(1, 5).flatmap(lambda length: st.tuples(st.just(length), st.integers(length - 1, length)))
passages = st.lists(st.tuples(notes, st.integers(1, 5)), min_size=1, max_size=3).map(lambda pairs: sum(pairs, ()))
columns = st.one_of(passages, passages.map(lambda parts: parts[1:]), st.just(((9, 9),)), st.just((12,)))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(columns, min_size=1, max_size=8), st.integers(0, 99))
def test_any_mix_of_body_and_notes_reads_in_order(page, seed):
    glyphs = block(page)
    order = laid_out(glyphs, seed=seed)
    assert order.indices.tolist() == list(range(len(glyphs)))
    assert order.roles.tolist() == [role for _, role in glyphs]
    assert order.lines[-1] == len(page) - 1


def test_verse_with_level_gaps_reads_straight_down():
    assert in_order(block([(5, None, 5, None, 5, None, 5)] * 8))


def test_tiers_parted_by_a_rule_read_upper_first():
    assert in_order(block([(8,)] * 8) + block([(8,)] * 8, top=380), rules=[(540, 362, 1030, 366)])


def test_a_spread_of_tiered_pages_reads_the_right_page_whole():
    pages = [block([(6,)] * 8, right, top) for right in (1200, 500) for top in (0, 290)]
    rules = [(750, 272, 1230, 276), (50, 272, 530, 276)]
    assert in_order([glyph for tier in pages for glyph in tier], rules=rules)


def test_a_title_column_beside_tiers_is_read_whole_and_first():
    tiers = block([(5,)] * 3, right=820) + block([(5,)] * 3, right=820, top=260)
    assert in_order(block([(11,)] * 3) + tiers, rules=[(670, 238, 850, 242)])


def test_a_few_sure_votes_put_a_column_in_the_margin_and_one_does_not():
    glyphs, votes = block([(12,)] * 3 + [(3, None, None, 2)] + [(12,)] * 3), np.zeros(77)
    votes[36:41], votes[5] = (0.9, 0.9, 0.9, 0.3, 0.9), 0.95
    order = laid_out(glyphs, margin_votes=votes)
    assert order.indices[order.roles == MARGIN].tolist() == list(range(36, 41))


def test_head_notes_are_a_block_of_their_own():
    glyphs = block([(3,)] * 2, right=880, top=-170) + block([(12,)] * 6)
    order = laid_out(glyphs, rules=[(660, -20, 1040, -14)])
    assert (order.indices.tolist(), order.blocks.tolist()) == (list(range(78)), [0] * 6 + [1] * 72)


def test_a_row_above_columns_reads_from_the_right():
    order = laid_out(block([(1,)] * 6, top=-70) + block([(9,)] * 6), rules=[(660, -18, 1040, -12)])
    assert order.indices.tolist() == list(range(60))
    assert (set(order.lines[:6]), set(order.directions[:6])) == ({0}, {roles.RIGHT_TO_LEFT})


def test_a_horizontal_spread_reads_its_left_page_first():
    assert in_order(rows(8, 9) + rows(8, 9, left=600), horizontal=1)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.sets(st.integers(0, 23), max_size=8), st.integers(0, 99))
def test_a_stop_beside_a_character_follows_it(stopped, seed):
    glyphs = []
    for index, ((x0, y0, x1, y1), role) in enumerate(block([(8,)] * 3)):
        glyphs.append(((x0, y0, x1, y1), role))
        if index in stopped:
            glyphs.append(((x1 - 8, y1 - 16, x1 + 12, y1 + 4), PUNCTUATION_MARK))
    assert in_order(glyphs, seed=seed)


def test_a_run_of_latin_has_one_place_in_its_column():
    word = [((922, 135, 958, 345), WORD)]
    assert in_order(column(1000, [12]) + column(940, [3]) + word + column(940, [4], top=352) + column(880, [12]))


def test_two_rows_beside_each_other_are_not_read_in_a_zigzag_though_both_pass_for_body():
    boxes, own = np.array([box for box, _ in column(100, [(4, 4)])], float), np.arange(8)
    neighbours, follows = own[:, None].repeat(SLOTS, 1), np.full((8, SLOTS), 5.0)
    neighbours[:, 0], neighbours[:, 1] = (own + 4) % 8, np.where(own % 4 < 3, own + 1, own)
    (line,) = order_columns(boxes, Links(np.tile([0.0, 5, 0], (8, 1)), follows, follows, neighbours))
    assert [glyph for glyph, _ in line] == own.tolist()
