"""Passwords and signatures in addresses, which must reach no table, plan, receipt or log."""

import hashlib
import re
from urllib.parse import unquote

_WEB = ("http://", "https://")
# The second form is a password with an unescaped / ? or #, which is told from a port by not being a number.
_USER = re.compile(r"(?<=://)(?:[^\s/?#]*@|[^\s/?#:@\[]*:(?!\d*(?:[/?#\s]|$))[^\s@]*@)")
_PARAMETER = re.compile(r"(?P<separator>[?&;#])(?P<name>[^\s?&;#=/]+)=(?P<value>[^\s&;#]*)")
_SECRET_NAME = re.compile(
    r".*(?:signature|token|secret|passw(?:or)?d|credential|hmac|sess(?:ion)?_?id|(?:api|access|auth|app|ws)[-_]?key).*"
    r"|(?:.*[-_.])?(?:sig|sign|auth|authorization|jwt|pass|pwd|session|ticket)"
    r"|(?:x-(?:amz|goog|oss|cos)-|oauth_|temp_url_|q-).*|hdnt[ls]|googleaccessid|key-pair-id|subscription-key|tempauth",
    re.IGNORECASE,
)
# These are renewed with a signature. Without one, they may say which file is meant.
_BESIDE_SIGNATURE = re.compile(
    r"expir\w*|exp|e|ts|timestamp|nonce|policy|keyname|urlprefix|s[eiprstv]|s(?:pr|ip|rt|dd|es)|sk(?:oid|tid|[tesv])",
    re.IGNORECASE,
)
_CHECKSUMS = ("md5", "hash", "st")
"""A signature where there is an expiry beside it, as in nginx's secure links."""
_DIGEST = "sha256-"


def public(address: str) -> str:
    """The address without its credentials. It stays the same when they are renewed."""
    if not address[:8].lower().startswith(_WEB):
        return address
    address = _USER.sub("", address, count=1)
    names = [unquote(found["name"]).lower() for found in _PARAMETER.finditer(address)]
    expires = any(name.startswith("expir") or name == "e" for name in names)
    secret = {name for name in names if _SECRET_NAME.fullmatch(name) or (expires and name in _CHECKSUMS)}
    if secret:
        secret.update(filter(_BESIDE_SIGNATURE.fullmatch, names))

    def without_secret(found: re.Match[str]) -> str:
        name, value = unquote(found["name"]).lower(), found["value"]
        # A key may be an API key or the name of the file. Its digest gives away neither, and tells files apart.
        if name == "key" and not value.startswith(_DIGEST):
            return f"{found['separator']}{found['name']}={short_digest(value)}"
        if name in secret:
            return "?" if found["separator"] == "?" else ""
        return found[0]

    cleaned = _PARAMETER.sub(without_secret, address)
    return re.sub(r"\?(?=#|$)", "", re.sub(r"\?[&;]", "?", cleaned, count=1)) if secret else cleaned


def masked(text: str) -> str:
    """Any text, with stars for the credentials of the addresses in it."""

    def starred(found: re.Match[str]) -> str:
        name = unquote(found["name"]).lower()
        is_secret = _SECRET_NAME.fullmatch(name) or name in ("key", *_CHECKSUMS)
        return f"{found['separator']}{found['name']}=***" if is_secret else found[0]

    return _PARAMETER.sub(starred, _USER.sub("***@", text))


def short_digest(secret: str) -> str:
    return _DIGEST + hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:12]
