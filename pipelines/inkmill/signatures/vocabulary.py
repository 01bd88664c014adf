"""The words of signature blocks, in English, Chinese, Japanese, Korean, Russian and the main European languages."""

import re


def words(*lists: str) -> str:
    """A pattern for any of these whole words. `_` stands for a space."""
    return rf"\b{parts(*lists)}(?!\w)"


def parts(*lists: str) -> str:
    """A pattern for any of these anywhere, as scripts without spaces need."""
    return f"(?:{'|'.join(' '.join(lists).split()).replace('_', ' ')})"


def either(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


def tidy(text: str) -> str:
    """With plain quotation marks and colons, no blanks to fill, and no spaces inside Chinese or Korean."""
    text = " ".join(text.translate(_PLAIN_MARKS).split())
    return re.sub(r"(?<=[\u3400-\ud7af]) (?=[\u3400-\ud7af:(])", "", text)


_PLAIN_MARKS = str.maketrans("“”„«»‘’：（）＿_", '"""""\'\':()  ')
SIDE = either(
    words(
        "(?:sub)?tenant landlord lessor lessee buyer seller purchaser vendor supplier customer client consultant",
        "(?:sub)?contractor employee employer executive owner borrower lender guarantor licensor licensee company",
        "applicant recipient discloser (?:service_)?provider grantor grantee assignor assignee agency",
        "(?<!ed_)agent sponsor distributor reseller investor contributor union franchis(?:or|ee) party_[a-d12]",
        "(?:first|second|third|disclosing|receiving)_party",
        "(?:ver)?mieter(?:in)? (?:ver)?käufer auftrag(?:geber|nehmer) arbeit(?:geber|nehmer)",
        "bailleur locataire preneur prestataire employeur salariée? arrendador arrendatario contratista proveedor",
        "заказчик исполнитель покупатель продавец поставщик подрядчик арендатор арендодатель работник работодатель",
    ),
    parts(r"[甲乙丙丁买卖買賣供需]方 [出承]租[人方] 임[대차]인 매[도수]인 근로자 사업주 ^\W?[갑을甲乙]\b"),
)
LEGAL_FORM = words(
    r"inc incorporated l\.?l\.?[cp] l\.?p ltd limited corp corporation co plc pvt pty gmbh ag e\.\s?v s\.?a sas sarl",
    r"[bn]\.v n\.a kgaa ооо оао зао пао",
)
BODY = words(
    "(?:city|town|village|county|state|commonwealth|board|borough|district)_of university college institute school",
    "association foundation department council authority commission bank trust group holdings partners society",
    "sheriff.?s_office police pd bureau ministry hospital solutions systems services technolog(?:y|ies) industries",
    r"(?<=\w\w\w_)(?<!the_)company société université universidad instituto",
)
ORGANISATION = either(LEGAL_FORM, BODY, parts("公司 大[学學] 株式会社 주식회사"))
ON_BEHALF = re.compile(
    r"(?i:\bon behalf(?: of)?|^\W*(?:(?:signed|executed|accepted|agreed) )?(?:for|pour|für|por|от))"
    r"(?:\W+(?i:and on behalf(?: of)?|the|le|la|les|den|die|das|el|représentant de|l(?=')))*\b\W*"
)
ROLES = {
    "notary": either(words("notary нотариус notar notaire notario"), parts("公[证證] 공증")),
    "witness": either(
        words(r"(?<!in_)witness(?:es|ed)?(?!_(?:\w*hereof|my|our|the)) attest(?:ed)? presence_of authentication"),
        words("свидетель zeuge témoins? testigos?"),
        parts("[见見][证證] 증인 입회인"),
    ),
    "approval": either(words("as_to_(?:form|content|legal\\w*) legal_sufficiency reviewed recommended согласовано")),
}
OFFICE = either(
    words(
        "president director secretary treasurer manager officer c[efot]o vp chief partner principal founder member",
        "mayor clerk attorney counsel advisor chair(?:man|person|woman)? administrator superintendent sheriff head",
        "trustee commissioner dean registrar representative président directeur gérant geschäftsführer vorsitzender",
        "директор руководитель бухгалтер",
    )
)
LABELS = {
    "date": either(
        words("(?:signature_)?dated?(?:_signed)? дата datum fecha"), parts("(?:[签簽].)?日[期付] 날짜 일자")
    ),
    "name": either(
        words(r"(?:(?:print|typ)\w*_|full_)?name(?:\W+(?:and_)?title)? фио ф\.и\.о nom nombre"),
        parts("姓名 氏名 성명"),
    ),
    "title": either(words("title its position capacity designation должность fonction cargo"), parts("[职職][务務位]")),
    "signature": either(
        words("(?:authori[sz]ed_)?signat(?:ures?|ory) (?:docu)?signed(?:_by)? by per подпись unterschrift firma"),
        words(r"(?:corporate_)?seal м\.п"),
        parts("[签簽][字名章署] [盖蓋]章 署名 서명 날인"),
    ),
    "contact": either(
        words("address phone telephone tel fax e-?mail attn place ort lieu адрес"), parts("地址 住所 [电電][话話] 주소")
    ),
}
DATE = re.compile(
    r"\b(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|[^\W\d]{3,9}\.? \d{1,2}[a-z]{0,2}(?:, ?| )\d{4}"
    r"|\d{1,2}\w{0,2}[ -][^\W\d]{3,9}[.,]?[ -]\d{4}|\d{4} ?年 ?\d{1,2} ?月 ?\d{1,2} ?日)"
)
AGREEMENT = either(
    words(
        "agreement contract memorandum mo[ua] amendment addendum lease deed licen[sc]e order_form statement_of_work",
        r"parties accord avenant contrat convention \w*vertrag \w*vereinbarung contrato convenio договор\w*",
    ),
    parts("合同 [协協][议議] 契約 계약"),
)


def is_organisation(name: str) -> bool:
    """`Chief of Police` is not."""
    return bool(ORGANISATION.search(name)) and not OFFICE.search(name)
