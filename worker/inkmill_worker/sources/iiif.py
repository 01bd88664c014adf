"""IIIF Presentation 2 and 3. The canvases stand in reading order, whatever the viewing direction."""

from __future__ import annotations

import json
import posixpath
import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from inkmill.decode import MAX_PAGES
from inkmill.errors import PageError
from inkmill_worker.sources.addresses import beside, is_local, is_web, local_path, name_of
from inkmill_worker.sources.entries import printable
from inkmill_worker.store import S3

MAX_BYTES = 100 << 20
_IMAGE_REQUEST = re.compile(r"(?P<service>.*)/full/(?P<size>[^/]+)/(?P<rest>0/\w+\.\w+)")


class Canvas(NamedTuple):
    id: str | None
    label: str | None
    image: str | None

    @property
    def file_name(self) -> str:
        """What a copy of the image would be called."""
        request = _IMAGE_REQUEST.fullmatch(self.image or "")
        return unquote(request["service"] if request else self.image or "").rpartition("/")[2]


class Manifest(NamedTuple):
    canvases: list[Canvas]
    parts: list[str]
    """The manifests of a collection."""


def parse(data: bytes) -> Manifest | None:
    """None for JSON that is something else."""
    if len(data) > MAX_BYTES:
        raise PageError(f"The manifest is over the limit of {MAX_BYTES >> 20} MB.")
    try:
        root = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise PageError(f"The manifest is truncated or not valid JSON: {error}.") from error
    if _kind(root) == "Collection":
        parts = (part for key in ("items", "members", "collections", "manifests") for part in _all(root, key))
        return Manifest([], list(dict.fromkeys(filter(None, map(_id, parts)))))
    if _kind(root) != "Manifest" and not _all(root, "sequences"):
        return None
    canvases = _all(root, "items") or _all(_first(root, "sequences"), "canvases")
    if not 0 < len(canvases) <= MAX_PAGES:
        raise PageError(f"The manifest has {len(canvases):,} canvases, and the limit is 1 to {MAX_PAGES:,}.")
    return Manifest([Canvas(_id(canvas), _label(canvas), _image(canvas)) for canvas in canvases], [])


def resolve(reference: str, manifest: str) -> str:
    """The address that a manifest means: on the web or, for a manifest that is not, within its own folder."""
    if is_web(reference):
        return reference
    try:
        if is_web(manifest) and is_web(address := urljoin(manifest, reference)):
            return address
    except ValueError as error:
        raise PageError("The manifest gives an address that is not valid.") from error
    if is_local(manifest) or (manifest.startswith(S3) and not reference.startswith(("/", "file:"))):
        path = local_path(reference) if reference.startswith("file://") else unquote(reference)
        address = beside(manifest, path)
        if "://" not in path and name_of(address).startswith(posixpath.dirname(name_of(manifest)) + "/"):
            return address
    raise PageError("The manifest names a file that is neither on the web nor in the manifest's own folder.")


def _image(canvas: Any) -> str | None:
    annotations = _all(canvas, "images") or [item for page in _all(canvas, "items") for item in _all(page, "items")]
    painted = next((item for item in annotations if "painting" in str(_first(item, "motivation") or "painting")), None)
    body = _first(painted, "body") or _first(painted, "resource")
    # The first of a choice, or the whole of which a part is shown.
    body = next(filter(None, (_first(body, key) for key in ("default", "items", "source", "full"))), body)
    service, image = _first(body, "service"), _id(body)
    largest = "max" if "image/3" in str(service) or "ImageService3" in str(service) else "full"
    if not image:
        return (base := _id(service)) and f"{base.rstrip('/')}/full/{largest}/0/default.jpg"
    request = _IMAGE_REQUEST.fullmatch(image)
    # Many manifests name a preview, and leave the master to the service, unless that only has fixed sizes.
    if request and service and request["size"] not in ("full", "max") and "level0" not in str(service):
        return f"{request['service']}/full/{largest}/{request['rest']}"
    return image


def _label(canvas: Any) -> str | None:
    label = _first(canvas, "label")
    if isinstance(label, dict):
        label = _first(label, "@value") or _first(label, next(iter(label), ""))
    return None if label is None else printable(str(label))


def _kind(node: Any) -> str:
    return str(_first(node, "type") or _first(node, "@type")).removeprefix("sc:")


def _id(node: Any) -> str | None:
    found = node if isinstance(node, str) else _first(node, "id") or _first(node, "@id")
    return printable(found.strip()) if isinstance(found, str) else None


def _all(node: Any, key: str) -> list[Any]:
    """JSON-LD lets one value stand for a list of one."""
    value = node.get(key) if isinstance(node, dict) else None
    return value if isinstance(value, list) else [] if value is None else [value]


def _first(node: Any, key: str) -> Any:
    return next(iter(_all(node, key)), None)
