"""Passwords and signatures in addresses, which must reach no table, plan, receipt or log."""

import hashlib
import re
from urllib.parse import quote, unquote

_WEB = ("http://", "https://")
# The second form is a password with an unescaped / ? or #, which is told from a port by not being a number.
_USER = r"(?<=://)(?:[^\s/?#]*@|[^\s/?#:@\[]*:(?!\d*(?:[/?#\s]|$))[^\s@]*@)"
# A semicolon belongs to the value unless another parameter follows it.
_PARAMETER = r"(?P<separator>[?&;#])(?P<name>[^\s?&;#=/]+)=(?P<value>(?:[^\s&;#]|;(?![^\s?&;#=/]+=))*)"
# In running text a space ends an address. One that stands alone may hold spaces.
_USER_IN_TEXT, _USER_IN_ADDRESS = re.compile(_USER), re.compile(_USER.replace(r"\s", ""))
_PARAMETER_IN_TEXT, _PARAMETER_IN_ADDRESS = re.compile(_PARAMETER), re.compile(_PARAMETER.replace(r"\s", ""))
_SECRET_NAME = re.compile(
    r".*(?:signature|token|secret|passw(?:or)?d|credential|hmac|sess(?:ion)?_?id|(?:api|access|auth|app|ws)[-_]?key).*"
    r"|(?:.*[-_.])?(?:sig|sign|auth|authorization|bearer|jwt|otp|pass|passcode|pw|pwd|sas|session|ticket)"
    r"|(?:x-(?:amz|goog|oss|cos)-|oauth_|temp_url_|q-).*|hdnt[ls]|googleaccessid|key-pair-id|subscription-key|tempauth"
    r"|rlkey|resourcekey|verify"
)
_EXPIRY = re.compile(r"expir\w*|exp|e|deadline|valid[-_]?(?:to|until)")
# These are renewed with a signature. Without one, they may say which file is meant.
_BESIDE_SIGNATURE = re.compile(
    _EXPIRY.pattern
    + r"|ts|timestamp|nonce|policy|keyname|urlprefix|s[eiprstv]|s(?:pr|ip|rt|dd|es)|sk(?:oid|tid|[tesv])"
)
_CHECKSUMS = ("md5", "hash", "st")
"""A signature where there is an expiry beside it, as in nginx's secure links."""
_RANDOM_VALUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w%+/=~.-]{16,}", re.ASCII)
_NAMING = re.compile(r".*(?:id|file|name|path|url|src|disposition|type)|v|ver.*|rev.*|etag")
_PATH_OF_A_FILE = re.compile(r"[^?#]*(?:\.(?:pdf|png|jpe?g|jp2|tiff?|djvu|json)|/manifest)(?:[?#;]|$)", re.IGNORECASE)
_DIGEST = "sha256-"


def public(address: str) -> str:
    """The address without its credentials. It stays the same when they are renewed.

    A parameter that may as well name the file is replaced by its digest, which hides it and tells files apart.
    """
    if not address[:8].lower().startswith(_WEB):
        return address
    address = _USER_IN_ADDRESS.sub("", address, count=1)
    values = {_name(found): found["value"] for found in _PARAMETER_IN_ADDRESS.finditer(address)}
    expires = any(map(_EXPIRY.fullmatch, values))
    secret = {name for name in values if _SECRET_NAME.fullmatch(name) or (expires and name in _CHECKSUMS)}
    doubtful = values.keys() & {"key"}
    if values and _PATH_OF_A_FILE.match(address):
        doubtful.update(name for name, value in values.items() if _looks_random(name, value))
        # Nothing else is left to sign the address.
        if expires and not secret:
            secret = doubtful
    if secret:
        secret.update(filter(_BESIDE_SIGNATURE.fullmatch, values))

    def without_secret(found: re.Match[str]) -> str:
        name, value = _name(found), found["value"]
        if name in secret:
            return "?" if found["separator"] == "?" else ""
        if name in doubtful and not value.startswith(_DIGEST):
            value = short_digest(value)
        elif (inner := public(unquote(value))) != unquote(value):  # A proxy's address holds another.
            value = quote(inner, safe="")
        return f"{found['separator']}{found['name']}={value}"

    cleaned = _PARAMETER_IN_ADDRESS.sub(without_secret, address)
    return re.sub(r"\?(?=#|$)", "", re.sub(r"\?[&;]", "?", cleaned, count=1)) if secret else cleaned


def masked(text: str) -> str:
    """Any text, with stars for the credentials of the addresses in it."""

    def starred(found: re.Match[str]) -> str:
        name, value = _name(found), unquote(found["value"])
        is_secret = _SECRET_NAME.fullmatch(name) or name in ("key", *_CHECKSUMS) or _looks_random(name, value)
        return f"{found['separator']}{found['name']}=***" if is_secret or public(value) != value else found[0]

    return _PARAMETER_IN_TEXT.sub(starred, _USER_IN_TEXT.sub("***@", text))


def short_digest(secret: str) -> str:
    return _DIGEST + hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:12]


def _name(parameter: re.Match[str]) -> str:
    return unquote(parameter["name"]).lower()


def _looks_random(name: str, value: str) -> bool:
    return bool(_RANDOM_VALUE.fullmatch(value)) and not _NAMING.fullmatch(name)
