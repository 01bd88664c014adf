"""IIIF Presentation 2 and 3. The canvases stand in reading order, whatever the viewing direction."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin

from inkmill.decode import MAX_PAGES
from inkmill.errors import PageError
from inkmill_worker.sources.addresses import beside, is_local, is_web, local_path, name_of
from inkmill_worker.sources.entries import printable
from inkmill_worker.store import S3

MAX_BYTES = 100 << 20
MAX_COLLECTION_PAGES = 100_000
_IMAGE_REQUEST = re.compile(
    r"(?P<service>[^?]*)/(?P<region>full|square|(?:pct:)?[\d.]+(?:,[\d.]+){3})/(?P<size>[^/?]+)"
    r"/(?P<rest>!?\d+/\w+(?:\.\w+)?(?:\?.*)?)"
)
_IMAGE_SERVICE = re.compile(r"ImageService|api/image|image-api|level[012]")
_LOGIN = re.compile(r"(?P<scheme>https?://)[^/?#]*@(?P<server>[^/?#@]+/)")
_LARGEST_SIZES = ("full", "max")
_COLLECTIONS = ("Collection", "CollectionPage", "OrderedCollection", "OrderedCollectionPage")


class IiifCanvas(NamedTuple):
    id: str | None
    label: str | None
    image: str | None
    """At full size."""
    fallback: str | None = None
    """The manifest's own address, where `image` was built from a service."""

    @property
    def file_names(self) -> list[str]:
        """What a copy of the image might be called."""
        addresses = [address for address in (self.image, self.fallback) if address]
        names = [request["service"] if (request := _IMAGE_REQUEST.fullmatch(one)) else one for one in addresses]
        return [unquote(name).rpartition("/")[2] for name in names]


class Manifest(NamedTuple):
    canvases: list[IiifCanvas]
    members: list[str]
    """The manifests of a collection, or of one page of it."""
    next_page: str | None = None


def parse(data: bytes) -> Manifest | None:
    """None for JSON that is something else."""
    if len(data) > MAX_BYTES:
        raise PageError(f"The manifest is over the limit of {MAX_BYTES >> 20} MB.")
    try:
        root = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise PageError(f"The manifest is truncated or not valid JSON: {error}.") from error
    if _kind(root) in _COLLECTIONS:
        return _collection(root)
    if _kind(root) != "Manifest" and not _all(root, "sequences"):
        return None
    canvases = _all(root, "items") or _all(_first(root, "sequences"), "canvases")
    if not 0 < len(canvases) <= MAX_PAGES:
        raise PageError(f"The manifest has {len(canvases):,} canvases, and the limit is 1 to {MAX_PAGES:,}.")
    return Manifest([IiifCanvas(_id(canvas), _label(canvas), *_image(canvas)) for canvas in canvases], [])


def members(collection: Manifest, address: str, fetch: Callable[[str], bytes]) -> Iterator[str]:
    """The references to a collection's manifests, each once. `fetch` reads a further page by its reference."""
    listed: set[str] = set()
    visited = {address}
    reference = ""
    while True:
        for member in (_relative_to(reference, member) for member in collection.members):
            if member not in listed:
                listed.add(member)
                yield member
        if not collection.next_page or (reference := _relative_to(reference, collection.next_page)) in visited:
            return
        visited.add(reference)
        if len(visited) > MAX_COLLECTION_PAGES:
            raise PageError(f"The collection has more than {MAX_COLLECTION_PAGES:,} pages, which is the limit.")
        try:
            page = parse(fetch(reference))
        except PageError as error:
            raise PageError(f"A later page of the collection cannot be read. {error}") from error
        if page is None or page.canvases:
            raise PageError("A later page of the collection is not a IIIF collection.")
        collection = page


def with_other_size_keyword(address: str) -> str | None:
    """For an image request of the size `full`, the one of the size `max`, and the reverse."""
    request = _IMAGE_REQUEST.fullmatch(address)
    if not request or request["size"] not in _LARGEST_SIZES:
        return None
    return _resized(request, "max" if request["size"] == "full" else "full")


def description_of(address: str) -> str | None:
    """For an image request, the address at which its service describes the image."""
    request = _IMAGE_REQUEST.fullmatch(address)
    return f"{request['service']}/info.json" if request else None


def resolve(reference: str, manifest: str) -> str:
    """The address that a manifest means: on the web or, for a manifest that is not, within its own folder."""
    if is_web(reference):
        return _with_password_of(manifest, reference)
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


def _with_password_of(manifest: str, reference: str) -> str:
    """As in a browser, a password holds for all of its server, and for no other."""
    if login := _LOGIN.match(manifest):
        server = login["scheme"] + login["server"]
        if reference.startswith(server):
            return login[0] + reference.removeprefix(server)
    return reference


def _collection(root: Any) -> Manifest:
    keys = ("items", "orderedItems", "members", "collections", "manifests")
    found = [member for key in keys for member in map(_id, _all(root, key)) if member]
    following = _first(root, "next") or (None if found else _first(root, "first"))
    # The first page may be embedded.
    if any(_all(following, key) for key in keys) and not found:
        return _collection(following)
    return Manifest([], found, _id(following))


def _relative_to(page: str, reference: str) -> str:
    try:
        return urljoin(page, reference)
    except ValueError:
        return reference  # `resolve` refuses it.


def _image(canvas: Any) -> tuple[str | None, str | None]:
    """The address at full size, and the manifest's own if that is another. Many name only a preview, or the service."""
    annotations = _all(canvas, "images") or [item for page in _all(canvas, "items") for item in _all(page, "items")]
    painted = next((item for item in annotations if "painting" in str(_first(item, "motivation") or "painting")), None)
    body = _first(painted, "body") or _first(painted, "resource")
    # The first of a choice, or the whole of which a part is shown.
    body = next(filter(None, (_first(body, key) for key in ("default", "items", "source", "full"))), body)
    own, service = _id(body), next(filter(_is_image_service, _all(body, "service")), None)
    base = re.sub(r"/(?:info\.json)?$", "", _id(service) or "")
    version = re.search(r"ImageService(\d)|image(?:-api)?/(\d)", str(service))
    major = version and (version[1] or version[2])
    largest = "max" if major == "3" else "full"
    if request := _IMAGE_REQUEST.fullmatch(own or ""):
        return (_resized(request, largest), own) if service and request["size"] not in _LARGEST_SIZES else (own, None)
    # A file beside the manifest needs no server.
    if not base or (own and own != base and not is_web(own)):
        return own, None
    names_service = not own or re.sub(r"/(?:info\.json)?$", "", own) == base
    return f"{base}/full/{largest}/0/{'native' if major == '1' else 'default'}.jpg", None if names_service else own


def _is_image_service(service: Any) -> bool:
    """Others are for logging in, or give the physical size. One that does not describe itself is taken on trust."""
    description = [value for key in ("type", "@type", "profile", "@context") for value in _all(service, key)]
    return not description or bool(_IMAGE_SERVICE.search(str(description)))


def _resized(request: re.Match[str], size: str) -> str:
    return f"{request['service']}/{request['region']}/{size}/{request['rest']}"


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
