"""The digests of scans that were corrected without one, noted while name and time still showed which they were."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from inkmill.errors import InkmillError, SetupError
from inkmill_worker.corrections.ledger import FOLDER
from inkmill_worker.corrections.scans import Content, SourcePageKey
from inkmill_worker.job.tables import to_json
from inkmill_worker.sources import Entry, Opener
from inkmill_worker.sources.addresses import file_at
from inkmill_worker.sources.digests import page_digests
from inkmill_worker.store import Store

_DIGESTS = f"{FOLDER}/digests"
_OWN_KEY = re.compile(rf"{_DIGESTS}/[0-9a-f]{{32}}\.json")


def read_digests(store: Store) -> dict[Content, str]:
    digests: dict[Content, str] = {}
    for stored in store.list(_DIGESTS):
        try:
            keys = json.loads(store.read(stored.key)) if _OWN_KEY.fullmatch(stored.key) else []
            digests |= {key._replace(digest="").content: key.digest for key in map(SourcePageKey._make, keys)}
        except (ValueError, TypeError) as error:
            raise SetupError(f"{store.address_of(stored.key)} is damaged. Restore it, or remove it.") from error
    return digests


def write_digests(store: Store, keys: Sequence[SourcePageKey]) -> None:
    data = to_json(sorted(keys)).encode()
    store.create(f"{_DIGESTS}/{hashlib.sha256(data).hexdigest()[:32]}.json", data)


def digests_of_files(pages: Iterable[tuple[Entry, int]]) -> Iterator[SourcePageKey]:
    """For rows that were read without a digest, where the file is provably still the one that was read."""
    with Opener() as opener:
        for entry, page in pages:
            with suppress(InkmillError):
                if entry.version and (now := file_at(entry.address, entry.document)) and now.version == entry.version:
                    (digest,) = page_digests(opener.open(entry), range(page, page + 1))
                    yield SourcePageKey.of(entry, page, digest)
