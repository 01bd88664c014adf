"""The audit trail that a signing service appends: who was asked to sign, who did, and how the envelope ended."""

import re
from typing import TypedDict

from inkmill.signatures.vocabulary import either, words

_TITLE = re.compile(
    r"(?:^|\t)(?:(?:final|interim) audit report|audit (?:trail|report|log)|certificate of (?:completion|signature)"
    r"|(?:signature|signing|completion) certificate|document history)(?:\t|$| \d)",
    re.IGNORECASE | re.MULTILINE,
)
_SIGNS_OF_SERVICE = either(
    words("transaction_id envelope_id signer_events envelope_summary_events ip(?:_address)? time_source"),
    words("sent_for_signature e-signed_by document_(?:id|ref\\w*|created|emailed|completed) email_viewed"),
    words("agreement_completed security_level signature_adoption carbon_copy_events viewed_by"),
)
_EVENT_TIME = re.compile(r"\d:\d\d:\d\d")
_NAME = r"([^\W\d][^\t\n(<@:]{2,60}?)"
_SIGNED = re.compile(rf"(?:e-signed|\b[Ss]igned) by {_NAME} ?(?:[(<\t]|$)", re.MULTILINE)
_ASKED = re.compile(rf"emailed to {_NAME} ?(?:\([^)]*\))?\sfor\ssignature")
_ASKED_TOGETHER = re.compile(r"Sent for signature to (.{5,400}?)\sfrom\s", re.DOTALL)
_EXCUSED = re.compile(rf"(?:delegated to [^)]*\)\sby|replaced signer) {_NAME}\s?\(")
_SIGNER_EVENTS = re.compile(
    r"^Signer Events(.*?)(?=^(?:In Person|Editor Delivery|Carbon Copy)|\Z)", re.DOTALL | re.MULTILINE
)
_RECIPIENT = re.compile(rf"^{_NAME}\t(?:[^\n]*\t)?Sent: ", re.MULTILINE)
_FAILURE = either(
    r"\bstatus:?[ \t]\W{0,3}"
    + words(
        "sent delivered voided declined out_for_\\w+ pending awaiting waiting expired cancell?ed in_progress draft"
    ),
    r"(?:document|agreement|envelope|signing|request) (?:was |has been )?"
    + words("declined voided cancell?ed expired rejected recalled"),
    r"declined (?:to sign|by)|\bdeclined(?=: \d)|interim audit report",
)


class AuditTrail(TypedDict):
    asked: list[str]
    signed: list[str]
    excused: list[str]
    """They handed the signing to someone else."""
    failure: str | None
    """A status or an event which shows that the signing was not completed."""


def heads_audit_trail(text: str) -> bool:
    return bool(_TITLE.search(text))


def audit_trail_in(text: str) -> AuditTrail | None:
    """From the rows of one page. A builder's certificate of completion has the title too, but no events."""
    signs = {found.casefold() for found in _SIGNS_OF_SERVICE.findall(text)}
    is_sequel = len(signs - {"envelope id", "document id", "ip"}) >= 2 and len(_EVENT_TIME.findall(text)) >= 2
    if not (is_sequel or (heads_audit_trail(text) and len(signs) >= 2)):
        return None
    asked, signed = _ASKED.findall(text), _SIGNED.findall(text)
    for listed in _ASKED_TOGETHER.findall(text):
        asked += re.findall(rf"(?:^|, |\band ){_NAME} ?\(", " ".join(listed.split()))
    for events in _SIGNER_EVENTS.findall(text):
        _, *pieces = _RECIPIENT.split(events)
        asked += pieces[::2]
        signed += [name for name, rest in zip(pieces[::2], pieces[1::2], strict=True) if re.search(r"Signed: ", rest)]
    failure = _FAILURE.search(text)
    return AuditTrail(
        asked=sorted(set(asked)),
        signed=sorted(set(signed)),
        excused=sorted(set(_EXCUSED.findall(text))),
        failure=" ".join(failure[0].split()) if failure else None,
    )
