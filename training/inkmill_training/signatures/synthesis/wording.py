"""What synthetic contracts say, in each language. Choices are parted by `|`; `{}` takes a party."""

from typing import NamedTuple


class Wording(NamedTuple):
    prose: str
    lead_in: str
    """The sentence before the blocks."""
    party: str
    heading: str
    sign: str
    name: str
    title: str
    date: str
    other: str
    office: str
    company: str
    role: str = ""
    """Over the place of someone who is no party."""
    seal: str = "(SEAL)|(CORPORATE SEAL)|[Seal]"


ENGLISH = Wording(
    prose="the the the of of to to and and or in by by for a any this that shall be is with as such under all not"
    " Agreement Party parties Company Customer Contractor City services notice date days written signed signature"
    " executed name title payment term law rights State provided approved authorized copy number 30 (a) Section"
    " including hereto agreed employee information, thereof. electronically behalf witness officer may other",
    lead_in="IN WITNESS WHEREOF, the parties hereto have executed this Agreement as of the date first written above."
    "|IN WITNESS OF THE FOREGOING, the parties have set their hands and seals.|Executed as of the date set out above."
    "|By signing below, each party agrees to be bound by these terms.|The undersigned have duly signed this agreement."
    "|Dated this 4th day of May, 2021|SIGNATURES|Signed on behalf of the parties:|AGREED AND ACCEPTED:"
    "|PASSED AND ADOPTED this 9th day of June, 2016.|I certify that the statements above are true.",
    party="Landlord|Tenant|Buyer|Seller|Client|Consultant|Contractor|Customer|Company|Employee|Vendor|Licensee|Agency"
    "|City|Party A|Party B|Owner|Executive|Recipient|Provider|Applicant|Union|Sponsor|Institute",
    heading="{}|{}:|{}:|For {}|For the {}:|For and on behalf of {}|Signed for {}|Accepted by {}:|Signed by {}",
    sign="By:|By:|By:|By:|By|BY:|Signature:|Signature:|Signature|Signed:|Signed By:|Per:|Sign:|X|Authorized Signature:"
    "|{} Signature:|Signature of {}|(Signature)|Authorized Signatory|{}'s Signature|Sign here",
    name="Name:|Name:|Name|Print Name:|Printed Name:|Print Name|(Print Name)|Name (print):|Name and Title:"
    "|Name of Signatory:|[Witness type or print name]|Typed or Printed Name|{} Name:",
    title="Title:|Title:|Title|Its:|Position:|Designation:|Print Title:",
    date="Date:|Date:|Date|Dated:|Date Signed:|(Date)|Date of signature:|Signature Date:",
    other="Address:|Phone:|Email:|Fax:|Company:|Agency:|Place:|City, State, Zip:|Attention:|Amount:|Tax ID:|Initials:"
    "|Account No.|Project:|Contact Person:|Department:|Effective Date:|My Commission Expires:|Prepared by:|Other:"
    "|Commission Number|Vendor Name:|Total:|STATE OF|COUNTY OF|Description:|Occupation:|Authorized Agent:"
    "|Contact:|Location:|Requested by:|Comments:|Website:|Purchase Order No.|Federal ID:|Term:",
    office="President|Vice President|City Manager|Mayor|City Clerk|Director|Chief Executive Officer|Secretary|CEO"
    "|Treasurer|General Counsel|City Attorney|Chief of Police|Sheriff|Principal|Chairman|Managing Partner|Registrar"
    "|Executive Director|Authorized Representative|Head of Department|Town Administrator|Coordinator|Founder",
    company="Inc.|LLC|Ltd|Corporation|Holdings, L.P.|Systems, Inc.|University|Association|Police Department|Group",
    role="ATTEST:|Attest:|WITNESS:|WITNESSES:|Witness|Approved as to form:|APPROVED AS TO FORM AND LEGAL SUFFICIENCY"
    "|Reviewed:|Approved:|In the presence of:|Sincerely,|Very truly yours,|Acknowledged and agreed:|Notary Public",
)
# fmt: off
FRENCH = Wording(
    "le la les de des du et à en par pour un une est sont accord présent parties société salarié article date sera",
    "Fait à Lyon, le 4 mai 2021|Fait en deux exemplaires, à Nantes, le 9 juin 2019|Lu et approuvé"
    "|Fait à Lille le 12 mars 2020, en trois exemplaires originaux|À Paris, le 2 avril 2018",
    "la Société|le Bailleur|le Locataire|le Client|la Direction|le Syndicat|le Salarié|l'Association",
    "Pour {}|Pour {},|Pour {} :|{}", "Signature|Signature :|Signature de {}|Par :", "Nom :|Nom et prénom",
    "Fonction :|Qualité :", "Date :|Le", "Adresse :|Téléphone :|Lieu :|Fait à|Montant :",
    "Président|Directeur général|Secrétaire|Trésorier|Gérant|Délégué syndical", "SA|SAS|SARL",
)
GERMAN = Wording(
    "der die das und ist wird von zu mit für den im nicht Vertrag Mieter Zahlung Verein Kosten bei einer werden",
    "Mit meiner Unterschrift erkenne ich die Bedingungen an.|Bonn, den 4.5.2021",
    "Mieter|Vermieter|Käufer|Verkäufer|Auftraggeber|Arbeitnehmer|Mitglied", "{}|Für den {}|{}:",
    "Unterschrift|Unterschrift:|Unterschrift {}|(Unterschrift {})|Datum, Unterschrift|Stempel und Unterschrift",
    "Name:|Name, Vorname", "Funktion:", "Ort, Datum|Datum:|Datum", "Anschrift:|Telefon:|IBAN:|Betrag:|Ort|E-Mail:",
    "Vorsitzender|Geschäftsführer|Vorstand", "GmbH|AG|e.V.",
)
SPANISH = Wording(
    "el la los de del y en por para que se con una contrato partes presente fecha servicios pago será al",
    "ATENTAMENTE|Leído el presente contrato, lo firman las partes.",
    "el Proveedor|el Arrendador|el Contratista|el Instituto", "Por {}|{}|Autorizó|Elaboró",
    "Firma|Firma:|Nombre y firma|Firma de {}|Firma y sello", "Nombre:|Nombre", "Cargo:", "Fecha:|Lugar y fecha",
    "Domicilio:|Teléfono:|Importe:", "Director General|Presidente|Secretaria|Representante Legal|Jefe de Área", "S.A.",
    "Testigo|TESTIGOS",
)
RUSSIAN = Wording(
    "и в на с по не договора стороны работ оплаты настоящего течение дней обязуется Заказчик срок при или за",
    "ПОДПИСИ СТОРОН|Адреса, реквизиты и подписи сторон",
    "Заказчик|Исполнитель|Покупатель|Продавец|Поставщик|Арендатор", "{}|{}:|От {}",
    "Подпись|(подпись)|подпись|Подпись:",
    "Ф.И.О.|(расшифровка подписи)|ФИО:", "Должность:|(должность)", "Дата:|(дата)", "Адрес:|ИНН|Телефон:|Паспорт:",
    "Директор|Генеральный директор|Главный бухгалтер|Председатель|Руководитель", "ООО|АО", "УТВЕРЖДАЮ|СОГЛАСОВАНО",
    "М.П.|м.п.",
)
CHINESE = Wording(
    "本合同 双方 应当 按照 约定 支付 甲方 乙方 期限 责任 的 签字 生效 服务 费用， 条款。",
    "（以下无正文）|本合同一式两份，双方签字后生效。",
    "甲方|乙方|出租方|承租方|买方|卖方|貸主|借主", "{}：|{}",
    "签字：|签名：|法定代表人（签字）：|授权代表签名：|{}（签章）：|署名|{}（盖章）：",
    "姓名：|名称：|氏名", "职务：", "日期：|日期： 年 月 日|签订时间：", "地址：|电话：|账号：|开户行：|住所",
    "经理|代表", "有限公司", "见证人：", "印|（盖章）|（签字）",
)
KOREAN = Wording(
    "계약 임대인 임차인 은 는 한다. 경우 지급 기간 본 및 따라 하여야", "본 계약을 증명하기 위하여 서명 날인한다.",
    "임대인|임차인|근로자|사업주|매도인", "{}|({})", "서명:|서명|서명 또는 날인|{} 서명:", "성명:|성명", "직위:",
    "날짜:|년 월 일", "주소:|전화:|연락처:|등록번호:", "대표|대리인", "주식회사", seal="(인)|(서명)",
)
# fmt: on
LANGUAGES = (*[ENGLISH] * 19, FRENCH, FRENCH, GERMAN, GERMAN, SPANISH, RUSSIAN, RUSSIAN, CHINESE, CHINESE, KOREAN)

NOTARY_CLAUSE = (
    "The foregoing instrument was acknowledged before me this _ day of _ , 20 _ by _ as _ of _ who is personally"
    " known to me or has produced _ as identification."
)
NOTARY_NAMES = "Name of Notary Typed, Printed or Stamped|(Print or type the name of the Notary Public)|Printed Name"
NOT_PLACES = (
    "12. Signatures.|Electronic Signatures|[Signature page follows]|SIGNATURE PAGE TO AGREEMENT|(CORPORATE SEAL)|(SEAL)"
    "|By: Alder Holdings LLC, its General Partner|By submitting this order, the Customer accepts the terms."
    "|Counterparts; Signatures|Please sign and return one copy.|Approved by the Board on May 4, 2021|EXHIBIT A"
    "|Signed copies are kept by the Secretary.|Acceptance|Authorized Users|Approvals|Notices:|Prepared by: Legal"
)
AUDIT_EVENTS = (
    "Document created by {}|Document emailed to {} for signature|Email viewed by {}|Document e-signed by {}"
    "|Signature Date: 2021-05-04 - 3:12:09 PM GMT - Time Source: server|Agreement completed.|By: {}|Status: Signed"
    "|Transaction ID: CBJ4AAB7|Signed by {} IP: 10.2.4.1|Signer Events|Signature|Timestamp|Witness Events"
    "|Notary Events|Signature Adoption: Pre-selected Style|Signed: 5/4/2021 10:02 AM|Security Level: Email|Created:"
)
COLUMN_HEADINGS = "Item|Description|Qty|Price|Total|Name|Title|Date|Phone|Unit|Amount|Yes|No|Department|By|Status"
