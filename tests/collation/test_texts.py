"""Texts as people have them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.collation import texts as texts_module
from inkmill.collation.markup import running_text
from inkmill.collation.texts import Texts
from inkmill.errors import UsageError

PLAIN = "學而第一\n子曰：「學而時習之（習，數飛也），不亦說乎？」\n有朋自遠方來。\n"
READ = "學而第一¶子曰：「學而時習之，(習)，(數)(飛)(也)不亦說乎？」¶有朋自遠方來。¶"


def shown(data, name="a.txt"):
    """Each character with its marks, in brackets if it is in a note. ¶ ends a paragraph."""
    texts = Texts([(name, running_text(data.encode() if isinstance(data, str) else data, name))])
    return "".join(
        f"{before}{f'({reading})' if in_note else reading}{after}{'¶' if paragraph else ''}"
        for (reading, before, after, paragraph), in_note in zip(
            texts.letters(0, texts.characters), texts.in_note, strict=False
        )
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert shown(PLAIN.replace("\n", line_end).encode(encoding)) == READ


def test_typed_punctuation_and_line_numbers_make_no_difference():
    assert shown("1. 學而第一\n 2. 子曰:「學而時習之(習,數飛也), 不亦說乎?」\n3. 有朋自遠方來.") == READ


def test_kanripo():
    text = (
        "# -*- mode: mandoku-view -*-\n#+TITLE: 孟子\n<pb:KR1h0001_SBCK_001-1a>¶\n"
        "孟子見梁惠王王曰¶\n叟不遠千里(叟長老/之稱也)而來¶\n<pb:KR1h0001_SBCK_001-1b>¶\n"
        "亦將有以利吾&KR0022;乎¶\n孟子對曰¶\n王何必曰利亦有仁¶\n義而已矣王曰何以¶\n"
    )
    assert shown(text).replace(")(", "") == (
        "孟子見梁惠王王曰叟不遠千里(叟長老之稱也)而來亦將有以利吾〓乎孟子對曰¶王何必曰利亦有仁義而已矣王曰何以¶"
    )


def test_wikisource():
    text = (
        "{{header|title=論語|author={{ul|孔子}}}}\n==學而第一==\n"
        "[[孔子|子]]曰：「學而時-{習}-之{{*|習，數飛也}}，不亦{{另|說|悅}}乎？」<ref>校記</ref>\n\n"
        "有朋自遠方來。<!-- 未校 -->\n[[Category:經部]]"
    )
    assert shown(text) == READ


def test_a_saved_web_page():
    page = (
        "<!DOCTYPE html><html><head><title>論語</title></head><body><script>'維基'</script><h2>學而第一</h2>"
        "<p>子曰：「學而時習之<small>習，數飛也</small>，<br>不亦說乎？」<sup>註一</sup><p>有朋自遠方來。"
    )
    assert shown(page) == READ


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tei_with_an_apparatus_and_unencoded_characters(encoding):
    tei = f"""<?xml version="1.0" encoding="{encoding}"?>
    <TEI xmlns="http://www.tei-c.org/ns/1.0" xmlns:cb="http://www.cbeta.org/ns/1.0"><teiHeader><title>論語</title>
    <charDecl><char xml:id="CB1"><mapping type="PUA">U+F0001</mapping><mapping type="unicode">U+9060</mapping></char>
    </charDecl></teiHeader><text><body><cb:mulu>目次</cb:mulu><head>學而第一</head><p>子曰：<!-- 未校 -->「學而
    <lb n="2"/>時習之<note place="inline">習，數飛也</note>，不亦<note place="foot text">說＝悅【宋】</note><app>
    <lem>說</lem><rdg>悅</rdg></app>乎？」</p><p>有<choice><sic>明</sic><corr>朋</corr></choice>自<g ref="#CB1">
    &#xF0001;</g>方來。</p><p><g ref="#CB2"/>也</p></body><back><p>校注</p></back></text></TEI>"""
    assert shown(tei.encode(encoding), "a.xml") == READ + "〓也¶"


def test_cbeta_as_plain_text_and_described_characters():
    text = "T08n0235_p0748c17║如是我[問>聞]：[A1]一時，[口*爾]在\nT08n0235_p0748c18║⿰木⿱目八衛國。[12-3]"
    assert shown(text) == "如是我聞：一時，〓在〓衛國。¶"


def test_what_cannot_be_read_is_named(monkeypatch):
    with pytest.raises(UsageError, match=r"a\.txt is not UTF-8"):
        shown(PLAIN.encode("gb18030"))
    with pytest.raises(UsageError, match=r"a\.xml is not well-formed"):
        shown("<TEI><p>子曰</TEI>", "a.xml")
    monkeypatch.setattr(texts_module, "MAX_CHARACTERS", 10)
    with pytest.raises(UsageError, match="over 10 characters"):
        shown(PLAIN)


def test_a_tei_file_cannot_pull_in_another(tmp_path):
    (other := tmp_path / "other.txt").write_text("秘密", "utf-8")
    with pytest.raises(UsageError, match="not well-formed"):
        shown(f'<?xml version="1.0"?><!DOCTYPE TEI [<!ENTITY e SYSTEM "{other.as_uri()}">]><TEI>子&e;</TEI>')


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("天地人()（）[]{}<>|/*¶#\n 。，「」⿰\x02\x03", max_size=40))
def test_any_markup_leaves_the_characters_in_their_order(text):
    remaining = iter(text)
    assert all(character in remaining for character in shown("子" + text) if character in "天地人")
