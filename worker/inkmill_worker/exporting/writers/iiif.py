"""A volume as a IIIF manifest: on the canvases of the manifest that it came from, or on copies of its scans."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import IO, Any, NamedTuple
from urllib.parse import quote, urlsplit

from inkmill.errors import PageError, UsageError
from inkmill.export.iiif import (
    Resource,
    annotated,
    iiif_volume,
    image_canvas,
    language_map,
    listed,
    paintings_of,
)
from inkmill.export.iiif_upgrade import upgraded
from inkmill.export.images import browser_image
from inkmill.export.markup import ScanFrame
from inkmill.export.text_blocks import ExportPage
from inkmill_worker.exporting.formats import IMAGES
from inkmill_worker.exporting.naming import Slot
from inkmill_worker.exporting.writers import Attachment, Volume, VolumeWriter, write_text
from inkmill_worker.sources import Entry, iiif
from inkmill_worker.sources.addresses import is_web, open_file
from inkmill_worker.sources.entries import entry_of
from inkmill_worker.system.secrets import masked, public

_NEEDS_BASE_URL = "Add --base-url with the address at which --out will be on the web."


class _SourceManifest(NamedTuple):
    content: Resource
    canvas_ids: list[str]
    """As the job has stored them."""


class IiifWriter(VolumeWriter):
    def check(self) -> None:
        if base_url := self.options.base_url:
            _check_base_url(base_url)
            return
        for batch in self.results.table("pages", ["status", "source_entry"]):
            for page in batch.to_pylist():
                if page["status"] != "failed" and not _is_published(entry := entry_of(page["source_entry"])):
                    raise UsageError(
                        f"A manifest needs an address for each image, and {entry.document} has none. {_NEEDS_BASE_URL}"
                    )

    def needs_scan(self, slot: Slot) -> bool:
        return not _is_published(slot.entry)

    def render(self, volume: Volume, pages: Sequence[tuple[Slot, ExportPage]]) -> Iterator[Any]:
        if not self.options.base_url and not volume.first.entry.manifest:
            raise PageError(pages[0][1].page.error or _NEEDS_BASE_URL)
        properties = self._properties(volume)
        manifest_id = properties["id"]
        if pages[0][0].position == 1:
            yield properties
        for slot, exported in pages:
            source = _source_canvas(slot)
            if _is_whole(source):
                yield annotated(source, exported, manifest_id, upright=False)
                continue
            image: Resource | None = None
            copied = self.needs_scan(slot)
            width, height = ScanFrame(exported.page, upright=copied).size
            if exported.page.status != "failed" and copied:
                with self.scans.scan(slot, exported.page) as scan:
                    copy = browser_image(scan, exported.page.rotation)
                yield Attachment(path := f"{IMAGES}/{slot.position:04d}{copy.suffix}", copy.data)
                image = {"id": self._url(volume, path), "format": copy.media_type, "width": width, "height": height}
            elif exported.page.status != "failed":
                image = {"id": public(slot.entry.address), "width": width, "height": height}
            id = source["id"] if _has_address(source) else f"{manifest_id}/canvas/{slot.position}"
            yield annotated(image_canvas(exported, id, image), exported, manifest_id, upright=copied)

    def assemble(self, volume: Volume, pieces: Iterable[Any], file: IO[bytes]) -> None:
        remaining = iter(pieces)
        write_text(iiif_volume(next(remaining), remaining), file)

    def _properties(self, volume: Volume) -> Resource:
        address = volume.first.entry.manifest or ""
        source = _source_manifest(address).content if address else {}
        if self.options.base_url:
            id = self._url(volume, "manifest.json")
        elif _has_address(source) or is_web(address):
            id = source["id"] if _has_address(source) else public(address)
        else:
            raise PageError(f"The manifest has no address of its own. {_NEEDS_BASE_URL}")
        kept = {name: value for name, value in source.items() if name != "items"}
        return kept | {"id": id, "label": source.get("label") or language_map(volume.title)}

    def _url(self, volume: Volume, path: str) -> str:
        return quote((self.options.base_url or "").rstrip("/"), "%/:[]@+,;=") + quote(f"/{volume.name}/{path}")


def _check_base_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if not is_web(url) or not parts.hostname:
        raise UsageError("--base-url must be an http or https address, such as https://example.org/books.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError("--base-url would be published in every manifest. Give it without a password, `?` or `#`.")


def _is_published(entry: Entry) -> bool:
    return bool(entry.manifest) and is_web(entry.address)


def _has_address(resource: Any) -> bool:
    return isinstance(resource, dict) and isinstance(resource.get("id"), str) and is_web(resource["id"])


def _is_whole(canvas: Resource) -> bool:
    """Whether a viewer can show it as it is, from wherever the new manifest lies."""
    bodies = [body for item in paintings_of(canvas) for body in listed(item.get("body")) if isinstance(body, dict)]
    images = [image for body in bodies for image in listed(body.get("items") or body.get("source") or body)]
    sized = all(isinstance(canvas.get(side), int) and canvas[side] > 0 for side in ("width", "height"))
    return _has_address(canvas) and sized and bool(images) and all(map(_has_address, images))


def _source_canvas(slot: Slot) -> Resource:
    """Empty for a page that came from no manifest."""
    if not slot.entry.manifest:
        return {}
    manifest, id = _source_manifest(slot.entry.manifest), public(slot.entry.canvas or "")
    ids, index = manifest.canvas_ids, slot.page - 1
    if ids[index : index + 1] != [id]:
        if id not in ids:
            raise PageError(f"The manifest no longer has the canvas of page {slot.page}. Run the job again.")
        index = ids.index(id)
    canvas = listed(manifest.content["items"])[index]
    return canvas if isinstance(canvas, dict) else {}


@lru_cache(1)
def _source_manifest(address: str) -> _SourceManifest:
    """As it is now, as Presentation 3, and without the secrets in its addresses."""
    try:
        with open_file(address) as file:
            data = file.read(iiif.MAX_BYTES + 1)
        if not (parsed := iiif.parse(data)) or not parsed.canvases:
            raise PageError("It is no longer a manifest.")
    except PageError as error:
        raise PageError(f"The manifest {public(address)} is needed for its canvases. {error}") from error
    ids = [public(canvas.id or "") for canvas in parsed.canvases]
    return _SourceManifest(_without_secrets(upgraded(json.loads(data))), ids)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_secrets(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_without_secrets(each) for each in value]
    if isinstance(value, str) and "://" in value:
        return public(value) if is_web(value) else masked(value)
    return value
