"""The kinds of word that the place detector is told of, and the grid in which it is shown them.

The lists only say what a word is. What follows from it, in which layout, is learned.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from inkmill.signatures.places.phrases import Phrase
from inkmill.vision.arrays import Array, Boxes, Pixels
from inkmill.words import Word, box_of, text_of

CELL_HEIGHT, CELL_WIDTH = 4, 8
"""A cell of the grid has one pixel for each cue."""

# Whole words in lower case, then after `|` what may stand anywhere in a run of Chinese, Japanese or Korean.
# A model is trained on this order. Words may be added to a kind without retraining.
_WORDS = {
    "sign": r"signatures? signator(y|ies) sign подпис[ьи] підпис unterschrift(en)? firmas? assinaturas? handtekening"
    r" podpis | [签簽][字名章署] 署名 記名 서명 날인",
    "by": r"[b8в][yv] [p3re]y per par por x",
    "signed": r"(counter)?signed signing executed signé fait firmado gez подписан\w* | 締結 签订",
    "seal": r"seal stamp sello cachet stempel м\.?п l\.s | [盖蓋公印]章 印 ^\(?인\)?$",
    "witness": r"witness(es|ed)? attest(ed|ation)? presence свидетел\w+ zeug\w+ témoins? testigos?"
    r" | [见見][证證] 증인 입회",
    "notary": r"notary notarial sworn subscribed нотариус notar notaire notario | 公[证證] 공증",
    "approved": r"approved approval accepted agreed acknowledged reviewed recommended authori[sz]ed certified"
    r" sufficiency approuvé autoriz[oó] elabor[oó] revis[oó] утверждаю согласовано | 批准 审核",
    "closing": r"sincerely truly yours faithfully regards cordially respectfully atentamente cordialement grüßen"
    r" уважением",
    "behalf": r"for behalf pour für от | 代表 代理 대표 대리",
    "party": r"tenant landlord lessor lessee buyer seller purchaser vendor supplier customer client (sub)?contractor"
    r" consultant employee employer executive owner borrower lender guarantor licens(or|ee) company applicant recipient"
    r" provider grant(or|ee) assign(or|ee) party agent agency affiant bidder distributor member union"
    r" (ver)?mieter (ver)?käufer auftrag\w+ arbeit\w+er mitglied\w* bailleur locataire société employeur salarié"
    r" arrenda\w+ contratista proveedor заказчик исполнитель покупатель продавец поставщик подрядчик аренд\w+"
    r" работник работодатель | [甲乙丙丁买卖買賣供需]方 [出承]租[人方] [貸借]主 임[대차]인 매[도수]인 근로자 사업주"
    r" ^\(?[갑을甲乙]\)?$",
    "company": r"inc llc ltd limited corp corporation co l\.?p llp plc gmbh ag s\.?a city town county university"
    r" association department ооо оао зао ао | 公司 会社 회사",
    "office": r"president[ea]? vice vp director[a]? secretary treasurer manager officer ceo cfo coo chief partner mayor"
    r" clerk recorder attorney counsel esq chair(man|person|woman)? administrator superintendent sheriff trustee"
    r" commissioner principal dean head supervisor representative président\w? directeur secrétaire trésorier gérant"
    r" vorsitzende\w? vorstand geschäftsführer secretari[oa] jef[ea] representante директор руководитель бухгалтер"
    r" председатель врач",
    "name": r"names? print(ed)? typed? фио ф\.и\.о фамилия расшифровка nom nombre vorname"
    r" | 姓名 氏名 名[称稱] 성명 이름",
    "date": r"dated? day дата datum fecha | 日[期付] [时時][间間] 年 날짜 일자 년",
    "calendar": r"jan(uary)? feb(ruary)? march apr(il)? june? july? aug(ust)? sept?(ember)? oct(ober)? nov(ember)?"
    r" dec(ember)? (19|20)\d{0,2} \d{1,4}[/.-]\d\d?[/.-]\d{1,4}",
    "title": r"title its position capacity designation occupation cargo fonction qualité должность"
    r" | [职職][务務位] 직위",
    "field": r"address phone telephone tel fax facsimile e-?mail zip state amount total number no id ein ssn expires"
    r" commission place ort lieu lugar iban adresse anschrift telefon domicilio адрес телефон инн"
    r" | 地址 住所 [电電][话話] [传傳]真 [账帳][号號] [开開][户戶] 주소 전화 연락처 번호",
    "initials": r"initials? paraphe",
    "stamp": r"digitally docusigned e-?signed electronically digitalmente numériquement dn [0-9a-f]{13,16}",
    "audit": r"viewed emailed created sent completed envelope timestamp events? history audit status ip gmt utc"
    r" adoption security transaction",
    "testimonium": r"whereof hereto hereunto foregoing undersigned duly hands?",
    "page": r"page pages follows? blank exhibit",
    "notice": r"attn attention notices? contacts? copy cc street avenue suite road box dear re from subject",
}
# On the word as it is written.
_SHAPES = {
    "typed": r"(?:^|:)(?:/[sS5][/Il1if!|]|[Il1Jf|]?[sS]/|Is[li]$|\\[sS]\\)",
    "capitalised": r"^\W*[A-ZÀ-ÞА-Я][a-zß-ÿа-я.]",
    "capitals": r"^\W*[A-ZÀ-ÞА-Я]{2}",
    "lower_case": r"^\W*[a-zß-ÿа-я]{2}",
    "colon": r"[:;：]$",
    "digits": r"\d",
    "bracket": r"^[(\[/（]|[)\]/）]$",
}
CUES = ("read", "word", *_WORDS, *_SHAPES)
"""`read` covers the rows whose words are known, so that an unread page is not taken for one without captions."""
_OFTEN_MISREAD = ("signature", "witness", "witnesses", "authorized", "approved", "digitally", "docusigned", "подпись")
_BEFORE_TYPED_NAME = re.compile(r"(?:^|:|By)(?:/?[sS]/|\\[sS]\\)|^Signature:")
_PERSON = re.compile(r" ?(?:[A-Z]\.? ?){0,3}[A-Z][A-Za-z]{2}")
_MAX_CONFORMED_WORDS = _MAX_CAPTION_WORDS = 4
_MIN_AUDIT_WORDS = 4
_SIGNING_CUES = ("sign", "signed", "seal", "witness", "notary", "approved", "closing", "testimonium", "typed")
_EAST_ASIAN = "\u2e80"


def _pattern(listing: str) -> re.Pattern[str]:
    whole, _, anywhere = listing.partition(" | ")
    return re.compile("|".join([rf"(?<!\w)(?:{'|'.join(whole.split())})(?!\w)", *anywhere.split()]))


_WORD_PATTERNS = {name: _pattern(listing) for name, listing in _WORDS.items()}


class Cues(NamedTuple):
    boxes: Boxes
    bits: Array
    """For each word, a bit for each of `CUES`."""

    def of_kind(self, name: str) -> Boxes:
        return self.boxes[self.bits & cue_bit(name) > 0]


def cue_bit(name: str) -> int:
    return 1 << CUES.index(name)


@lru_cache(50_000)
def bits_of(word: str) -> int:
    plain = unicodedata.normalize("NFKC", word).casefold()
    match = process.extractOne(plain.strip(":,()"), _OFTEN_MISREAD, scorer=fuzz.ratio, score_cutoff=77)
    if match and abs(len(match[0]) - len(plain)) < 3:
        plain += f" {match[0]}"
    kinds = [name for name, pattern in _WORD_PATTERNS.items() if pattern.search(plain)]
    kinds += [name for name, pattern in _SHAPES.items() if re.search(pattern, word)]
    return sum(map(cue_bit, ["word", *kinds]))


def cues_of(phrases: Iterable[Phrase]) -> Cues:
    words = [word for phrase in phrases for word in _joined(phrase.words)]
    boxes = np.array([word.box for word in words], float).reshape(-1, 4)
    return Cues(boxes, np.array([bits_of(word.text) for word in words], np.uint32))


def conformed_signatures(phrases: Iterable[Phrase]) -> Boxes:
    """Each `/s/` or `Signature:` with the name that is typed after it."""
    boxes = []
    for words in (phrase.words for phrase in phrases if not phrase.is_prose):
        if bits_of(words[0].text) & cue_bit("name"):
            continue
        starts = [index for index, word in enumerate(words) if _BEFORE_TYPED_NAME.search(word.text)]
        for start, stop in pairwise([*starts, len(words)]):
            signature = words[start : min(stop, start + _MAX_CONFORMED_WORDS)]
            if _PERSON.match(_BEFORE_TYPED_NAME.split(text_of(signature))[-1]):
                boxes.append(box_of(signature))
    return np.reshape(boxes, (-1, 4))


def speaks_of_signing(phrases: list[Phrase]) -> bool:
    """Whether a caption, or the opening of a testimonium, suggests that there is a place near."""
    if len(cues_of(phrase for phrase in phrases if not phrase.is_prose).of_kind("audit")) >= _MIN_AUDIT_WORDS:
        return False
    for phrase in phrases:
        bits, is_caption = cues_of([phrase]).bits, len(phrase.words) <= _MAX_CAPTION_WORDS
        telling = bits if is_caption else np.append(bits[:1], bits[1:3] & (cue_bit("witness") | cue_bit("testimonium")))
        if (is_caption and bits[0] & cue_bit("by")) or (telling & sum(map(cue_bit, _SIGNING_CUES))).any():
            return True
    return False


def _joined(words: list[Word]) -> Iterator[Word]:
    """Readers part Chinese, Japanese and Korean at random, often into single characters."""
    held = words[0]
    for word in words[1:]:
        if min(held.text[-1], word.text[0]) >= _EAST_ASIAN:
            held = Word(held.text + word.text, box_of([held, word]))
        else:
            yield held
            held = word
    yield held


def with_cues(image: Pixels, cues: Cues, read: Boxes) -> Pixels:
    """The detector's two channels: the image, and the grid. The image's sides are multiples of a cell's."""
    height, width = image.shape
    grid = np.zeros((height // CELL_HEIGHT, width // CELL_WIDTH), "<u4")
    cells = np.vstack([read, cues.boxes]) / np.tile([CELL_WIDTH, CELL_HEIGHT], 2) + [0.2, 0.4, 0.8, 0.6]
    bits = np.concatenate([np.full(len(read), cue_bit("read"), np.uint32), cues.bits])
    shown = (cells[:, 3] > 0) & (cells[:, 1] < len(grid))
    for (x0, y0, x1, y1), value in zip(cells[shown].clip(0).astype(int).tolist(), bits[shown], strict=True):
        grid[y0 : max(y1, y0 + 1), x0:x1] |= value
    flags = np.unpackbits(grid.view(np.uint8), 1, bitorder="little").reshape(*grid.shape, CELL_HEIGHT, CELL_WIDTH)
    # Mid-grey is zero to the network.
    return np.dstack([image, 128 + 127 * flags.transpose(0, 2, 1, 3).reshape(height, width)])
