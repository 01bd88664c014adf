"""IIIF Presentation 3: a canvas a page, with each line of text as an annotation on it."""

from __future__ import annotations

import html
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from inkmill.export.markup import ScanFrame, legal
from inkmill.export.text_blocks import ExportPage, TextLine, blocks_of

Resource = dict[str, Any]
CONTEXT = "http://iiif.io/api/presentation/3/context.json"
# The first is the right one for a transcription. Mirador lists only the second, unless it is configured otherwise.
_MOTIVATIONS = ["supplementing", "commenting"]
_TEXT_PAGE = "inkmill-text"
_EMPTY_CANVAS = 1000, 1400
_FRAGMENT = re.compile(r"xywh=(?:pixel:)?(\d+),(\d+),(\d+),(\d+)")


class IiifPage(NamedTuple):
    canvas: Resource
    characters: Counter[bool]
    """How many are in lines that make a book turn from right to left, and how many are not."""


def image_canvas(exported: ExportPage, id: str, image: Resource | None) -> Resource:
    """A canvas that one image fills. `image` needs its `id`, `width` and `height`. A failed page has none."""
    label = exported.printed_number or str(exported.position)
    if exported.page.status == "failed":
        label += f" [failed: {exported.page.error}]"
    width, height = (image["width"], image["height"]) if image else _EMPTY_CANVAS
    items = [painting_page(id, [({"type": "Image", **image}, id)])] if image else []
    return {"id": id, "type": "Canvas", "label": language_map(label), "width": width, "height": height, "items": items}


def painting_page(canvas: str, images: Iterable[tuple[Resource, str]]) -> Resource:
    """`images` are each with the canvas, or the part of it, that it is painted on."""
    items = [
        {"id": f"{canvas}/painting/{at}", "type": "Annotation", "motivation": "painting", "body": image, "target": part}
        for at, (image, part) in enumerate(images, 1)
    ]
    return {"id": f"{canvas}/painting", "type": "AnnotationPage", "items": items}


def annotated(canvas: Resource, exported: ExportPage, manifest_id: str, upright: bool) -> IiifPage:
    """The canvas with the page's text, in place of any that an earlier export gave it.

    `upright` says that its image is turned as the page was read. Otherwise it is the scan as it came.
    """
    page, id = exported.page, f"{manifest_id}/{_TEXT_PAGE}/{exported.position}"
    frame = ScanFrame(page, upright)
    left, top, width, height = _painted_area(canvas)
    across, down = width / frame.size[0], height / frame.size[1]
    characters: Counter[bool] = Counter()
    items: list[Resource] = []
    for block in blocks_of(page):
        language = block.language(exported.language)
        for line in block.lines:
            characters[line.direction != "ltr"] += len(line.text)
            x0, y0, x1, y1 = frame.box(line.box)
            area = left + x0 * across, top + y0 * down, max((x1 - x0) * across, 1), max((y1 - y0) * down, 1)
            items.append(
                {
                    "id": f"{id}/{len(items) + 1}",
                    "type": "Annotation",
                    "motivation": _MOTIVATIONS,
                    "body": _body(line, language),
                    "target": f"{canvas['id']}#xywh={','.join(str(round(number)) for number in area)}",
                }
            )
    pages = [other for other in listed(canvas.get("annotations")) if f"/{_TEXT_PAGE}/" not in str(_id(other))]
    if items:
        pages.append({"id": id, "type": "AnnotationPage", "items": items})
    canvas = {name: value for name, value in canvas.items() if name != "annotations"}
    return IiifPage(canvas | {"annotations": pages} if pages else canvas, characters)


def iiif_volume(properties: Resource, pages: Iterable[IiifPage]) -> Iterator[str]:
    """`properties` are the manifest's own, with its `id` and `label`. No more than one canvas is ever in memory."""
    head = {"@context": CONTEXT, "id": properties["id"], "type": "Manifest"} | properties
    stated = head.pop("viewingDirection", "left-to-right")
    yield _json(head).removesuffix("}") + ',"items":['
    characters: Counter[bool] = Counter()
    for at, page in enumerate(pages):
        characters += page.characters
        yield f"{',' if at else ''}\n{_json(page.canvas)}"
    direction = "right-to-left" if characters[True] > characters[False] else stated
    yield f'\n],"viewingDirection":{_json(direction)}}}\n'


def language_map(text: str) -> dict[str, list[str]]:
    return {"none": [text]}


def listed(value: Any) -> list[Any]:
    """JSON-LD lets one value stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def paintings_of(canvas: Resource) -> list[Resource]:
    pages = (page for page in listed(canvas.get("items")) if isinstance(page, dict))
    return [item for page in pages for item in listed(page.get("items")) if isinstance(item, dict)]


def _id(resource: Any) -> Any:
    return resource.get("id") if isinstance(resource, dict) else resource


def _painted_area(canvas: Resource) -> tuple[int, int, int, int]:
    """The part of the canvas that its first image covers, in the canvas's own units."""
    target = next((painting.get("target") for painting in paintings_of(canvas)), "")
    if part := _FRAGMENT.search(str(target)):
        x, y, width, height = map(int, part.groups())
        return x, y, width, height
    return 0, 0, canvas["width"], canvas["height"]


def _body(line: TextLine, language: str | None) -> Resource:
    """Viewers show any body as HTML, whatever its format says, so text that would pass for markup is escaped."""
    text = legal(line.text)
    if "<" in text or "&" in text:
        body = {"type": "TextualBody", "format": "text/html", "value": f"<span>{html.escape(text)}</span>"}
    else:
        body = {"type": "TextualBody", "format": "text/plain", "value": text}
    return body | {"language": language} if language else body


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
