"""METS 1.12: scans and ALTO files, tied together page by page."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inkmill.export.markup import DECLARATION, attributes, escaped, release

_NAMESPACE = "http://www.loc.gov/METS/"


class MetsFile(NamedTuple):
    path: str
    """Relative to the package."""
    media_type: str
    size: int
    sha256: str
    origin: str | None = None
    """What the library calls it."""

    @classmethod
    def of(cls, path: str, media_type: str, data: bytes, origin: str | None = None) -> MetsFile:
        return cls(path, media_type, len(data), hashlib.sha256(data).hexdigest(), origin)


class MetsPage(NamedTuple):
    position: int
    printed_number: str | None
    files: dict[str, MetsFile]
    """By file group. A failed page has none."""
    error: str | None = None


IMAGE_GROUP, TEXT_GROUP = "DEFAULT", "FULLTEXT"


def mets_volume(name: str, title: str, created: str, pages: Iterable[MetsPage]) -> Iterator[str]:
    """`pages` is read four times, so that no volume is ever in memory."""
    yield (
        f'{DECLARATION}\n<mets xmlns="{_NAMESPACE}" xmlns:xlink="http://www.w3.org/1999/xlink" '
        'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
        f'xsi:schemaLocation="{_NAMESPACE} http://www.loc.gov/standards/mets/version1121/mets.xsd"'
        f"{attributes(OBJID=name, LABEL=title)}>\n"
        f'<metsHdr CREATEDATE="{created}"><agent ROLE="CREATOR" TYPE="OTHER" OTHERTYPE="SOFTWARE">'
        f"<name>inkmill {release()}</name></agent></metsHdr>\n"
        '<dmdSec ID="description"><mdWrap MDTYPE="MODS"><xmlData><mods xmlns="http://www.loc.gov/mods/v3">'
        f'<titleInfo><title>{escaped(title)}</title></titleInfo><identifier type="local">{escaped(name)}</identifier>'
        "</mods></xmlData></mdWrap></dmdSec>\n<fileSec>\n"
    )
    for group in (IMAGE_GROUP, TEXT_GROUP):
        yield f'<fileGrp USE="{group}">\n'
        yield from (_file(page, group) for page in pages if group in page.files)
        yield "</fileGrp>\n"
    yield '</fileSec>\n<structMap TYPE="PHYSICAL"><div ID="pages" TYPE="physSequence">\n'
    yield from map(_page, pages)
    yield (
        '</div></structMap>\n<structMap TYPE="LOGICAL">'
        f'<div ID="volume" TYPE="volume" DMDID="description"{attributes(LABEL=title)}/></structMap>\n<structLink>\n'
        '<smLink xlink:from="volume" xlink:to="pages"/>\n'
    )
    yield from (f'<smLink xlink:from="volume" xlink:to="{_id("PAGE", page)}"/>\n' for page in pages)
    yield "</structLink>\n</mets>\n"


def _file(page: MetsPage, group: str) -> str:
    file = page.files[group]
    facts = attributes(
        ID=_id(group, page),
        SEQ=page.position,
        MIMETYPE=file.media_type,
        SIZE=file.size,
        CHECKSUM=file.sha256,
        CHECKSUMTYPE="SHA-256",
        OWNERID=file.origin,
    )
    return f'<file{facts}><FLocat LOCTYPE="URL" xlink:href="{file.path}"/></file>\n'


def _page(page: MetsPage) -> str:
    facts = attributes(
        ID=_id("PAGE", page),
        TYPE="page",
        ORDER=page.position,
        ORDERLABEL=page.printed_number,
        LABEL=page.error and f"[failed: {page.error}]",
    )
    pointers = "".join(f'<fptr FILEID="{_id(group, page)}"/>' for group in page.files)
    return f"<div{facts}>{pointers}</div>\n"


def _id(group: str, page: MetsPage) -> str:
    return f"{group}_{page.position:04d}"
