"""What captions mean, in English, Chinese, Japanese, Korean, Russian and the main European languages."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache

from rapidfuzz import fuzz, process


class Meaning(Enum):
    SIGN = auto()
    """Asks for a signature, with or without a rule: `By:`, `Signature`, 签字."""
    SEAL = auto()
    """Asks for a seal: 盖章, М.П."""
    ATTEST = auto()
    """Asks for a signature if a rule goes with it: `Witness`, `Approved as to form`."""
    PARTY = auto()
    """A side of the contract: `Tenant`, 甲方."""
    PERSON = auto()
    """A name or an office: `Jane Roe`, `City Clerk`."""
    NAME = auto()
    """Asks for a name in print."""
    DATE = auto()
    OTHER = auto()
    """Asks for something else, such as a title or an address."""
    PROSE = auto()
    UNKNOWN = auto()


def _any(words: str, anywhere: str = "") -> str:
    """A pattern for whole `words`, or for characters of an unspaced script `anywhere`. `_` stands for a space."""
    whole = "|".join(words.split()).replace("_", " ")
    return rf"(?:\b(?:{whole})\b" + "".join(f"|{each}" for each in anywhere.split()) + ")"


_SIGNATURE = _any(
    "signatures? signatory sign_here sign подпись подписи unterschrift firma assinatura handtekening podpis",
    r"[签簽][字名章署] 署名 記名 서명 날인 [(\[]인[)\]] [(\[]印[)\]]",
)
_DATE = _any("dated? day_of дата datum fecha", "日期 時間 时间 年.*月 日付 날짜 일자 년.*월")
_NAME = _any("names? print printed фио ф.и.о расшифровка фамилия nom nombre", "姓名 氏名 名[称稱] 성명 이름")
_PARTIES = _any(
    "tenant landlord lessor lessee buyer seller purchaser vendor supplier customer client contractor subcontractor "
    "consultant employee employer owner borrower lender guarantor licensor licensee company applicant recipient "
    "provider grantor grantee party agent заказчик исполнитель покупатель продавец поставщик подрядчик арендатор "
    "арендодатель работник работодатель",
    "[甲乙丙丁]方 [买卖買賣供需]方 [出承]租[人方] 임[대차]인 매[도수]인 근로자 사업주 ^.?[갑을]\\b",
)
_OFFICES = _any(
    "president director mayor clerk secretary treasurer manager attorney counsel chair chairman chairperson officer "
    "ceo cfo coo administrator superintendent sheriff chief partner trustee commissioner директор руководитель бухгалтер",
)
_WITNESS = _any(
    "witness witnesses attest attested in_the_presence_of свидетель zeuge témoin testigo", "[见見][证證] 증인 입회인"
)
_NOTARY = _any("notary нотариус notar notaire notario", "公[证證] 공증")
_APPROVAL = _any("approved_as_to legal_sufficiency reviewed согласовано")

_CLOSING = _any("sincerely truly_yours yours_truly faithfully regards cordially respectfully")
_SENTENCE = re.compile(r"\b(?:dear|shall|hereby|must|be|is|are|has|have|was|my hand)\b|无正文|無正文|生效")

_RULES = [
    (meaning, re.compile(pattern))
    for meaning, pattern in (
        (Meaning.PROSE, r"signatures? (?:pages?|follows?|blocks?|appear|on |to follow)|witness whereof|witnesseth|[签簽][字署][页頁]"),
        (Meaning.PROSE, _SENTENCE),
        (Meaning.DATE, r"^\W*(?:date (?:of )?sign|sign\w* date\W*$|дата подпис|signed (?:this|on)\b)|[签簽].(?:日|[时時])|서명일"),
        (Meaning.NAME, r"name (?:and title )?of (?:\w+ ){0,2}sign|signator\w*(?:'s)? name|расшифровка"),
        (Meaning.OTHER, r"(?:title|position|capacity) of|signator\w*(?:'s)? title|signed at\b|[签簽].地"),
        (Meaning.SIGN, rf"{_SIGNATURE}|^\W*(?:by|[b8в][yvу]|signed)\W*(?::|$)|^\W*by\W+s\W|^signed by\W*$"),
        (Meaning.SEAL, r"[盖蓋公印]章|^\W*м\W{0,2}п\W*$"),
        (Meaning.NAME, _NAME),
        (Meaning.DATE, _DATE),
        (Meaning.OTHER, _any(
            "title its position capacity designation address phone telephone tel fax e-?mail initials? city,?_state zip "
            "amount total number no\\. id ein ssn expires commission county_of state_of occupation attn attention "
            "должность адрес телефон инн",
            "[职職][务務位] 地址 住所 [电電][话話] [传傳]真 [账帳][号號] [开開][户戶] 주소 전화 직위 연락처 번호",
        )),
        (Meaning.ATTEST, rf"{_WITNESS}|{_NOTARY}|{_APPROVAL}|{_CLOSING}|^\W*(?:x|per|seal|l\.s)\W*$|代表|代理人|대표|" + _any(
            "approved accepted agreed acknowledged countersigned executed_by signed on_behalf_of authori[sz]ed утверждаю",
        )),
        (Meaning.PARTY, _PARTIES),
        (Meaning.PERSON, _OFFICES),
    )
]  # fmt: skip
_ROLES = {"witness": re.compile(_WITNESS), "notary": re.compile(_NOTARY), "approval": re.compile(_APPROVAL)}
_KEYWORDS = (
    "digitally",
    "docusigned",
    "signature",
    "signatures",
    "signatory",
    "witness",
    "witnesses",
    "witnesseth",
    "authorized",
    "подпись",
)
_LONGEST_CAPTION = 9
_PERSON = re.compile(r"\W{0,2}(?:[^\W\d_][\w'’-]*\.?,? ?){2,6}\W{0,2}")
_INITIALS = re.compile(r"[А-ЯA-Z]\. ?[А-ЯA-Z]\.")

# Tesseract often takes the strokes of /s/ for I, l or 1, but seldom both at once.
_TYPED = re.compile(r"(?:^|[\s:])(?:/ ?[sS5] ?[/Il1if!|]|[Il1Jf|][sS]/|[sS]/|Isl|Isi)(?: |(?=[A-Z])|$)")
_MARK_WORDING = {
    "digital_signature": re.compile(
        r"digitally ?signed(?: ?by|$)|digital unterschrieben von|подписан\w* электронной|数字签名者"
    ),
    "e_signature": re.compile(
        r"docusigned ?by|\b(?:electronically |e-?)signed by|^\W*[0-9a-f]{13,16}\.{2,3}$|\(\w{3} \d\d?,? 20\d\d,? \d\d?:\d\d"
    ),
}
# Headings and sentences speak of signatures too: `12. Signatures`, `Electronic signature.`, `Please sign below`.
_BARE_CAPTION = re.compile(
    r"\W{0,2}(?:by|[b8в][yvу]|signed(?: by)?|подпись|unterschrift|firma|assinatura|handtekening|podpis|м\W{0,2}п)\W*(?::.{0,40})?"
    r"|(?!.*(?:electronic|digital|facsimile|counterpart|original))\W{0,2}(?:[^\W\d][\w']*\s){0,3}signat(?:ure|ory)(?: of [\w' ]{3,30})?"
    r"(?:\s?:.{0,40}|\))?"
    r"|(?![\d第一二三四五六七八九十]).{0,16}(?:[签簽][字名章]|[盖蓋公]章|署名|서명|날인|[(\[][인印](?=[)\]]))(?:.{0,5}[)\]])?\W{0,2}(?::.{0,30})?"
)
_EXHIBIT = re.compile(r"^\W*(?:exhibit|appendix|attachment|annex|schedule|приложение)\b|^附[件录錄]|^\W*별[지첨]")


def _plain(text: str) -> str:
    """Lower case, with no spaces inside Chinese or Korean, and with misread keywords put right."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").replace("’", "'").strip()
    text = re.sub(r"\s+(?=[\u3400-\ud7af)])|(?<=\()\s+", "", text)

    def repaired(word: re.Match[str]) -> str:
        match = process.extractOne(word[0], _KEYWORDS, scorer=fuzz.ratio, score_cutoff=77)
        return match[0] if match and abs(len(match[0]) - len(word[0])) < 2 else word[0]

    return re.sub(r"\w{6,}", repaired, text)


@lru_cache(4096)
def meaning_of(text: str) -> Meaning:
    plain = _plain(text)
    if text.strip() == "by" or len(plain.split()) > _LONGEST_CAPTION or len(re.findall(r"[\u3400-\ud7af]", plain)) > 22:
        return Meaning.PROSE
    # In `Name: Signe Date`, only the label counts.
    label = plain.partition(":")[0]
    for wording in (label + ":", plain) if ":" in plain and not _RULES[0][1].search(plain) else (plain,):
        for meaning, pattern in _RULES:
            if pattern.search(wording):
                return meaning
    words = re.findall(r"[^\W\d_]+", text)
    if _INITIALS.search(text) or (
        _PERSON.fullmatch(text) and len(words) > 1 and all(w[0].isupper() for w in words[:2])
    ):
        return Meaning.PERSON
    return Meaning.PROSE if len(words) > 4 else Meaning.UNKNOWN


def is_bare_caption(text: str) -> bool:
    """Whether `text` asks for a signature or a seal even where no rule goes with it."""
    is_heading = text.isupper() and text.isascii() and ":" not in text and "(" not in text
    return (
        not is_heading
        and meaning_of(text) in (Meaning.SIGN, Meaning.SEAL)
        and bool(_BARE_CAPTION.fullmatch(_plain(text)))
    )


def is_closing(text: str) -> bool:
    return bool(re.search(_CLOSING, _plain(text)))


def role_of(*texts: str) -> str:
    """The role named by the first of `texts` that names one."""
    named = (role for text in texts for role, pattern in _ROLES.items() if pattern.search(_plain(text)))
    return next(named, "party")


def party_in(text: str) -> str | None:
    """`Tenant` from `Tenant's signature:`."""
    found = re.search(_PARTIES, _plain(text))
    return found[0].strip(' "(').title() if found else None


def mark_in(text: str) -> str | None:
    """The kind of mark that this wording belongs to."""
    plain = _plain(text)
    if _SENTENCE.search(plain):
        return None
    kinds = [kind for kind, pattern in _MARK_WORDING.items() if pattern.search(plain)]
    return kinds[0] if kinds else "typed" if _TYPED.search(text) else None


def is_exhibit(heading: str) -> bool:
    return bool(_EXHIBIT.search(_plain(heading)))
