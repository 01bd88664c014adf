"""A page that is marked as right keeps the prediction that was seen, so no rerun can bring new errors."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

from inkmill.errors import SetupError
from inkmill.page import Page, Region
from inkmill_worker.corrections.ledger import FOLDER
from inkmill_worker.job.tables import to_json
from inkmill_worker.store import Store

_FORMAT = 1
_KEPT = ("status", "width", "height", "rotation", "skew", "text", "label", "confidence", "regions", "flags", "details")


def keep(store: Store, page: Page) -> str:
    """Gives the digest by which `kept` finds it."""
    data, digest = _encoded(page)
    store.create(_key(digest), data)
    return digest


def kept(store: Store, digest: str, page: Page) -> Page:
    """The kept prediction in the place of `page`, or `page` itself if they are equal."""
    if _encoded(page)[1] == digest:
        return page
    try:
        stored = json.loads(store.read(_key(digest)))["page"]
    except (FileNotFoundError, ValueError) as error:
        raise SetupError(f"{store.address_of(_key(digest))} is missing or damaged.") from error
    regions = tuple(Region(*region)._replace(box=tuple(region[2])) for region in stored.pop("regions"))
    return replace(page, regions=regions, **stored)


def _encoded(page: Page) -> tuple[bytes, str]:
    data = to_json({"format": _FORMAT, "page": {name: getattr(page, name) for name in _KEPT}}).encode()
    return data, hashlib.sha256(data).hexdigest()[:32]


def _key(digest: str) -> str:
    return f"{FOLDER}/checked/{digest}.json"
