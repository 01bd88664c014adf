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


FILLED_IN = (Meaning.NAME, Meaning.DATE, Meaning.OTHER)
SIGNER = (Meaning.PARTY, Meaning.PERSON)


def _words(*lists: str) -> str:
    """A pattern for any of these whole words. `_` stands for a space."""
    return rf"\b{_parts(*lists)}\b"


def _parts(*lists: str) -> str:
    """A pattern for any of these anywhere, as scripts without spaces need."""
    return f"(?:{'|'.join(' '.join(lists).split()).replace('_', ' ')})"


def _either(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_PARTIES = _either(
    _words(
        "tenant landlord lessor lessee buyer seller purchaser vendor supplier customer client contractor subcontractor",
        "consultant employee employer owner borrower lender guarantor licensor licensee company applicant recipient",
        "provider grantor grantee party(?:_[a-d12])? agent",
        "заказчик исполнитель покупатель продавец поставщик подрядчик арендатор арендодатель работник работодатель",
    ),
    _parts(r"[甲乙丙丁买卖買賣供需]方 [出承]租[人方] 임[대차]인 매[도수]인 근로자 사업주 ^.?[갑을]\b"),
)
_ROLES = {
    "witness": _either(
        _words("witness(?:es)? attest(?:ed)? presence_of свидетель zeuge témoin testigo"),
        _parts("[见見][证證] 증인 입회인"),
    ),
    "notary": _either(_words("notary нотариус notar notaire notario"), _parts("公[证證] 공증")),
    "approval": _either(_words("approved_as_to legal_sufficiency reviewed согласовано")),
}
_CLOSING = _either(_words("sincerely truly_yours yours_truly faithfully regards cordially respectfully"))
_SENTENCE = _either(_words("dear shall hereby must be is are has have was my_hand"), _parts("[无無]正文 生效"))
_BY = "(?:by|[b8в][yvу])"
_SIGNATURE_ABROAD = "подпис[ьи] unterschrift firma assinatura handtekening podpis"

# The first that matches decides, so exceptions stand before the words that they hold.
_MEANINGS = [
    (Meaning.PROSE, _SENTENCE),
    (
        Meaning.PROSE,
        _either(
            r"signatures? (?:page|follow|block|appear|on |to )", _parts("witness_whereof witnesseth [签簽].[页頁]")
        ),
    ),
    (Meaning.DATE, _either(r"^\W*(?:date (?:of )?sign|sign\w* date\W*$|signed (?:this|on)\b)")),
    (Meaning.DATE, _either(_parts("дата_подпис [签簽].[日时時] 서명일"))),
    (Meaning.NAME, _either(r"name (?:and title )?of (?:\w+ ){0,2}sign", r"signator\w*(?:'s)? name", "расшифровка")),
    (Meaning.OTHER, _either(_parts(r"(?:title|position|capacity)_of signator\S*_title signed_at\b [签簽].地"))),
    (Meaning.SIGN, _either(_words("signatures? signatory sign", _SIGNATURE_ABROAD))),
    (Meaning.SIGN, _either(_parts(r"[签簽][字名章署] 署名 記名 서명 날인 [(\[][인印][)\]]"))),
    (Meaning.SIGN, _either(rf"^\W*(?:{_BY}|signed(?: by)?)\W*(?::|$)", r"^\W*by\W+s\W")),
    (Meaning.SEAL, _either("[盖蓋公印]章", r"^\W*м\W{0,2}п\W*$")),
    (Meaning.ATTEST, _either(r"^\W*notary public")),
    (
        Meaning.NAME,
        _either(_words("names? print printed фио ф.и.о фамилия nom nombre"), _parts("姓名 氏名 名[称稱] 성명 이름")),
    ),
    (
        Meaning.DATE,
        _either(_words("dated? day_of дата datum fecha"), _parts("日[期付] [時时][間间] 年.*月 날짜 일자 년.*월")),
    ),
    (
        Meaning.OTHER,
        _either(_words("title its position capacity designation occupation initials? attn attention должность")),
    ),
    (Meaning.OTHER, _either(_words("address phone telephone tel fax e-?mail city,?_state zip адрес телефон инн"))),
    (Meaning.OTHER, _either(_words("amount total number id ein ssn expires commission"), r"^(?:county|state) of\W*$")),
    (
        Meaning.OTHER,
        _either(
            _parts(
                "[职職][务務位] 地址 住所 [电電][话話] [传傳]真 [账帳][号號] [开開][户戶] 주소 전화 직위 연락처 번호"
            )
        ),
    ),
    *((Meaning.ATTEST, pattern) for pattern in (*_ROLES.values(), _CLOSING)),
    (
        Meaning.ATTEST,
        _either(_words("approved accepted agreed acknowledged (?:counter)?signed executed_by on_behalf_of")),
    ),
    (
        Meaning.ATTEST,
        _either(_words("authori[sz]ed утверждаю"), r"^\W*(?:x|per|seal|l\.s)\W*$", _parts("代表 代理人 대표")),
    ),
    (Meaning.PARTY, _PARTIES),
    (
        Meaning.PERSON,
        _either(_words("president director secretary treasurer manager officer ceo cfo coo chief partner")),
    ),
    (Meaning.PERSON, _either(_words("mayor clerk attorney counsel chair(?:man|person)? administrator superintendent"))),
    (Meaning.PERSON, _either(_words("sheriff trustee commissioner директор руководитель бухгалтер"))),
]
_OFTEN_MISREAD = ("signature", "signatures", "signatory", "witness", "witnesses", "witnesseth", "authorized", "подпись")
_STAMP_WORDS = ("digitally", "docusigned")
_MAX_WORDS, _MAX_WORDS_MID_SENTENCE, _MAX_WIDE_CHARACTERS = 9, 4, 22
_PERSON = re.compile(r"\W{0,2}[^\W\d_][\w'’-]*(?:[., ]{1,3}[^\W\d_][\w'’-]*){1,5}\W{0,3}")
_INITIALS = re.compile(r"[А-ЯA-Z]\. ?[А-ЯA-Z0]\.(?!\d)")

# Tesseract often takes a stroke of /s/ for I, l or 1.
_TYPED = re.compile(r"(?:^|[\s:])(?:/ ?[sS5] ?[/Il1if!|]|[Il1Jf|]?[sS]/|Is[li])(?: |(?=[A-Z])|$)")
_MARK_WORDING = {
    "digital_signature": _either(
        r"digitally ?signed(?: ?by|$)", "digital unterschrieben von", r"подписан\w* электронной", "数字签名者"
    ),
    "e_signature": _either(
        r"docusigned ?by",
        r"\b(?:electronically |e-?)signed by:? ?\w",
        r"^\W*[0-9a-f]{13,16}\.{2,3}$",
        r"\(\w{3} \d\d?,? 20\d\d,? \d\d?:\d\d",
    ),
}
# Headings and sentences speak of signatures too: `12. Signatures`, `Electronic signature`, `Please sign below`.
_BARE_LABEL = _either(
    rf"\W{{0,2}}(?:{_BY}|signed(?: by)?|{_parts(_SIGNATURE_ABROAD)}|м\W{{0,2}}п)\W*",
    r"(?!.*(?:electronic|digital|facsimile|counterpart|original))"
    r"\W{0,2}(?:[^\W\d][\w']* ){0,3}signat(?:ure|ory)(?: of [\w' ]{3,30})?[ )]?",
    r"(?![\d第一二三四五六七八九十]).{0,16}(?:[签簽][字名章]|[盖蓋公]章|署名|서명|날인|\([인印](?=\)))(?:.{0,5}\))?\W{0,2}",
)
_EXHIBIT = _either(
    r"^\W*" + _words("exhibit appendix attachment annex schedule приложение"), r"^\W*(?:附[件录錄]|별[지첨])"
)


def label_and_value(text: str) -> tuple[str, str]:
    label, _, value = text.replace("：", ":").partition(":")
    return label.strip(), value.strip()


def _plain(text: str) -> str:
    """Lower case, with no spaces inside Chinese or Korean, and with misread keywords put right."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("_", " ").replace("’", "'").strip()
    text = re.sub(r"\s+(?=[\u3400-\ud7af)])|(?<=\()\s+", "", text)

    def repaired(word: re.Match[str]) -> str:
        match = process.extractOne(word[0], _OFTEN_MISREAD + _STAMP_WORDS, scorer=fuzz.ratio, score_cutoff=77)
        return match[0] if match and abs(len(match[0]) - len(word[0])) < 2 else word[0]

    return re.sub(r"\w{6,}", repaired, text)


@lru_cache(4096)
def meaning_of(text: str) -> Meaning:
    plain = _plain(text)
    if (
        text.strip() == "by"
        or len(plain.split()) > (_MAX_WORDS_MID_SENTENCE if re.match("[a-z]{2}", text) else _MAX_WORDS)
        or len(re.findall(r"[\u3400-\ud7af]", plain)) > _MAX_WIDE_CHARACTERS
    ):
        return Meaning.PROSE
    # In `Name: Signe Date`, only the label counts.
    label = label_and_value(plain)[0]
    for wording in (label + ":", plain) if ":" in plain and not _SENTENCE.search(plain) else (plain,):
        for meaning, pattern in _MEANINGS:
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
        and bool(_BARE_LABEL.fullmatch(label_and_value(_plain(text))[0]))
    )


def is_closing(text: str) -> bool:
    return bool(_CLOSING.search(_plain(text)))


def role_of(*texts: str) -> str:
    """The role named by the first of `texts` that names one."""
    named = (role for text in texts for role, pattern in _ROLES.items() if pattern.search(_plain(text)))
    return next(named, "party")


def party_in(text: str) -> str | None:
    """`Tenant` from `Tenant's signature:`."""
    found = _PARTIES.search(_plain(text))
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
