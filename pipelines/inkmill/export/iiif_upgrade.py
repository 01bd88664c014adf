"""A library's manifest as Presentation 3. One of version 3 stays as it is, and one of version 2 is translated."""

from __future__ import annotations

import re
from typing import Any

from inkmill.export.iiif import Resource, language_map, listed, painting_page

_LINKS = {"related": "homepage", "rendering": "rendering", "seeAlso": "seeAlso", "within": "partOf"}
_LINK_TYPES = {"homepage": "Text", "rendering": "Text", "seeAlso": "Dataset", "partOf": "Collection"}
_FROM_SEQUENCE = ("viewingDirection", "viewingHint", "rendering")
_BEHAVIORS = ("individuals", "paged", "continuous", "non-paged", "facing-pages")
_RIGHTS = re.compile(r"https?(://(?:creativecommons\.org/(?:licenses|publicdomain)|rightsstatements\.org/vocab)/\S*)")
_SERVICE_TYPES = {
    r"/image/3": "ImageService3",
    r"/image/2": "ImageService2",
    r"/image/1|image-api": "ImageService1",
    r"/search/\d/autocomplete": "AutoCompleteService1",
    r"/search/": "SearchService1",
    r"/auth/\d/token": "AuthTokenService1",
    r"/auth/\d/logout": "AuthLogoutService1",
    r"/auth/": "AuthCookieService1",
}


def upgraded(manifest: Resource) -> Resource:
    if manifest.get("items"):
        return manifest
    sequence = next(iter(_resources(manifest, "sequences")), {})
    merged = {name: value for name, value in sequence.items() if name in _FROM_SEQUENCE} | manifest
    upgrade = _described(merged, "Manifest")
    upgrade["items"] = [_canvas(canvas) for canvas in listed(sequence.get("canvases"))]
    return _without_empty(
        upgrade | {"viewingDirection": merged.get("viewingDirection"), "structures": _ranges(manifest)}
    )


def _canvas(canvas: Any) -> Resource:
    if not isinstance(canvas, dict):
        return {}
    id = canvas.get("@id", "")
    images = [
        (_image(image), item["on"] if "#xywh=" in str(item.get("on")) and isinstance(item["on"], str) else id)
        for item in _resources(canvas, "images")
        for image in _resources(item, "resource")[:1]
    ]
    lists = [{"id": other["@id"], "type": "AnnotationPage"} for other in _identified(canvas, "otherContent")]
    content = {"items": [painting_page(id, images)] if images else [], "annotations": lists}
    return _without_empty(_described(canvas, "Canvas") | _size(canvas) | content)


def _image(image: Resource) -> Resource:
    if "default" in image:
        choices = (*_resources(image, "default"), *_resources(image, "item"))
        return {"type": "Choice", "items": [_image(choice) for choice in choices]}
    services, id = _services(image), image.get("@id")
    bases = [str(service.get("@id") or service["id"]).rstrip("/") for service in services]
    if bases and (not id or str(id).rstrip("/") in bases):
        id = f"{bases[0]}/full/full/0/default.jpg"
    facts = {"id": id, "type": "Image", "format": image.get("format"), "label": _texts(image.get("label"))}
    return _without_empty(facts | _size(image) | {"service": services})


def _services(resource: Resource) -> list[Resource]:
    """Services of earlier versions keep their `@id` and `@type`."""
    services = []
    for service in _resources(resource, "service"):
        if service.get("id") and "type" in service:
            services.append(service)
        elif service.get("@id"):
            profile = next((each for each in listed(service.get("profile")) if isinstance(each, str)), None)
            hints = f"{profile} {service.get('@context')}"
            kind = next((kind for pattern, kind in _SERVICE_TYPES.items() if re.search(pattern, hints)), "Service")
            changes = {"@context": None, "@type": kind, "profile": profile, "service": _services(service)}
            services.append(_without_empty(service | changes))
    return services


def _ranges(manifest: Resource) -> list[Resource]:
    """Version 2 lists all ranges side by side, and version 3 nests them."""
    ranges = {each["@id"]: each for each in _identified(manifest, "structures")}
    children = {id: _identified(each, "members") or _identified(each, "ranges") for id, each in ranges.items()}
    for each in ranges.values():
        for parent in _identified(each, "within"):
            children.get(parent["@id"], []).append(each)
    remaining = dict(ranges)

    def nested(id: str) -> Resource:
        source = remaining.pop(id)
        members = [*([] if "members" in source else _identified(source, "canvases")), *children[id]]
        items = [
            nested(member["@id"]) if member["@id"] in ranges else {"id": member["@id"], "type": "Canvas"}
            for member in members
            if member["@id"] in remaining or member["@id"] not in ranges
        ]
        return _described(source | {"within": None}, "Range") | {"items": items}

    inner = {child["@id"] for each in children.values() for child in each}
    return [nested(id) for id in ranges if id not in inner]


def _described(resource: Resource, type: str) -> Resource:
    """The properties that manifests, canvases and ranges have in common."""
    metadata = [_statement(pair.get("label"), pair.get("value")) for pair in _resources(resource, "metadata")]
    # Version 3 takes one licence, and only from two registries. Any other is kept in words.
    licences = [str(licence["@id"]) for licence in _identified(resource, "license")]
    rights = next(filter(None, map(_RIGHTS.fullmatch, licences)), None)
    metadata += [_statement("Licence", licence) for licence in licences if not rights or licence != rights[0]]
    logos = [_image(logo) for logo in _identified(resource, "logo")]
    provider = {"id": f"{resource.get('@id')}/provider", "type": "Agent", "label": language_map(""), "logo": logos}
    described = {
        "id": resource.get("@id"),
        "type": type,
        "label": _texts(resource.get("label")),
        "summary": _texts(resource.get("description")),
        "metadata": [pair for pair in metadata if pair],
        "requiredStatement": _statement("Attribution", resource.get("attribution")),
        "rights": rights and f"http{rights[1]}",
        "provider": [provider] if logos else None,
        "navDate": resource.get("navDate"),
        "behavior": [hint for hint in listed(resource.get("viewingHint")) if hint in _BEHAVIORS],
        "thumbnail": [_image(image) for image in _identified(resource, "thumbnail")],
        "service": _services(resource),
    }
    for old, new in _LINKS.items():
        described[new] = [_link(link, _LINK_TYPES[new]) for link in _identified(resource, old)]
    return _without_empty(described)


def _link(link: Resource, type: str) -> Resource:
    label = _texts(link.get("label") or link["@id"])
    return _without_empty({"id": link["@id"], "type": type, "label": label, "format": link.get("format")})


def _statement(label: Any, value: Any) -> Resource | None:
    return {"label": _texts(label or ""), "value": _texts(value)} if value else None


def _texts(value: Any) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = {}
    for text in listed(value):
        language, text = (text.get("@language"), text.get("@value", "")) if isinstance(text, dict) else (None, text)
        texts.setdefault(str(language or "none"), []).append(str(text))
    return texts


def _size(resource: Resource) -> Resource:
    """Some servers give numbers as strings."""
    return {side: int(resource[side]) or None for side in ("width", "height") if str(resource.get(side)).isdecimal()}


def _resources(resource: Resource, name: str) -> list[Resource]:
    """An address stands for the resource that has it."""
    found = ({"@id": each} if isinstance(each, str) else each for each in listed(resource.get(name)))
    return [each for each in found if isinstance(each, dict)]


def _identified(resource: Resource, name: str) -> list[Resource]:
    return [each for each in _resources(resource, name) if each.get("@id") and isinstance(each["@id"], str)]


def _without_empty(resource: Resource) -> Resource:
    return {name: value for name, value in resource.items() if value}
