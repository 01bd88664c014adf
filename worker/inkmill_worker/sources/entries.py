"""What listing a source yields."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from inkmill.decode import SUFFIXES
from inkmill.files.walk import suffix_of
from inkmill_worker.system.secrets import masked, public

_SINGLE_IMAGES = {"JPEG", "PNG", "JPEG 2000", "WebP", "BMP", "GIF"}
_UNPRINTABLE = re.compile("[\0-\x1f\x7f\ud800-\udfff]")
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Entry(NamedTuple):
    """One file to read. The fields are JSON scalars, and jobs store them by position: add new ones at the end."""

    document: str
    """A relative path that stays within its folder. Only the canvases of one manifest share a name."""
    address: str
    """An absolute path, or an s3, http or https address."""
    size: int = 0
    version: str = ""
    """Changes when the content does."""
    member: str | None = None
    """The name within the ZIP archive or PDF portfolio at `address`."""
    extent: str | None = None
    """Where that member lies, so that no worker has to read the archive's directory."""
    manifest: str | None = None
    """The address of the IIIF manifest that names this image."""
    canvas: str | None = None
    label: str | None = None
    error: str | None = None
    """Why the file cannot be read, where listing has already shown it."""
    fallback: str | None = None
    """The manifest's own address of an image, for when its image service does not give `address`."""

    @property
    def pages(self) -> int | None:
        """The number of pages, where it is known without opening the file."""
        return 1 if self.manifest or self.error else None

    @property
    def one_page(self) -> bool:
        """Whether the name promises a single image. A wrong extension may still hide more."""
        return self.pages == 1 or SUFFIXES.get(suffix_of(self.document)) in _SINGLE_IMAGES

    @property
    def folder(self) -> str:
        """Equal for the files of one folder or manifest, and for no others, even across sources."""
        return self.manifest or self.location.rpartition("/")[0]

    @property
    def location(self) -> str:
        return f"{self.address}/{self.member}" if self.member else self.address

    # Python's hash has 64 bits and holds within one process, which is all that planning needs.
    @property
    def content_key(self) -> int:
        """Equal for as long as the file stays where and what it is, whatever it is called."""
        return hash((self.address, self.size, self.version, self.extent, self.manifest, self.canvas, self.error))

    @property
    def place_key(self) -> int:
        """Equal for all versions of one file or canvas."""
        return hash((self.manifest, self.canvas or self.address, self.member))

    def encode(self) -> str:
        """As JSON, without the unused fields at its end, so that a field added later changes no stored entry."""
        values = list(self)
        while values[-1] is None:
            values.pop()
        return _encode(values)

    def without_secrets(self) -> Entry:
        if not (self.manifest or self.error) and self.address.startswith(("/", "s3:")):
            return self
        return self._replace(
            address=public(self.address),
            manifest=self.manifest and public(self.manifest),
            canvas=self.canvas and public(self.canvas),
            fallback=self.fallback and public(self.fallback),
            error=self.error and masked(self.error),
        )


class Skipped(NamedTuple):
    name: str
    reason: str


Item = Entry | Skipped


def printable(name: str) -> str:
    """Control characters, and bytes that are no UTF-8, spelled as in a URL."""
    return _UNPRINTABLE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", name)


def contained(name: str) -> str:
    """A name from an archive or a list, as a path that cannot lead out of a folder."""
    name = masked(name) if "://" in name else name
    parts = re.split(r"[/\\]", re.sub(r"^[A-Za-z][A-Za-z0-9]*:(?=[/\\])", "", name))
    return printable("/".join(part for part in parts if part not in ("", ".", ".."))) or "_"


def entry_of(text: str) -> Entry:
    return Entry(*json.loads(text))
