"""Making a page of the job into a sample of a form."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import cv2

from inkmill.decode import open_document
from inkmill.errors import UsageError
from inkmill.vision.orientation import rotated
from inkmill_worker.form_folders import add_sample, change_conventions
from inkmill_worker.review.pictures import Pictures
from inkmill_worker.review.requests import box_from, typed
from inkmill_worker.search.index import Index

_LONGEST_NAME = 200


def enrol_page(
    index: Index,
    pictures: Pictures,
    document: str,
    number: int,
    name: str,
    drawn: list[Any],
    conventions: dict[str, str],
) -> dict[str, Any]:
    """Into the folder that the job was run with. Each of `drawn` has a box, a name, and a type or `logo`."""
    address = folder_of(index)
    try:
        boxes = [(typed(each["name"], _LONGEST_NAME), str(each["type"]), box_from(each["box"])) for each in drawn]
    except (TypeError, KeyError) as error:
        raise UsageError("Each box needs a name and a type.") from error
    logos = [box for _, kind, box in boxes if kind == "logo"]
    fields = {field: box for field, kind, box in boxes if kind != "logo"}
    if len(logos) > 1 or len(logos) + len(fields) < len(boxes):
        raise UsageError("A form has one logo at most, and each field a name of its own.")
    types = {field: kind for field, kind, _ in boxes if kind not in ("logo", "")}
    row, name = index.row(document, number), typed(name, _LONGEST_NAME)
    with ExitStack() as stack:
        scan = stack.enter_context(pictures.scan(row))
        if row["rotation"]:
            upright = cv2.imencode(".png", rotated(scan.pixels(), row["rotation"]))[1].tobytes()
            scan = stack.enter_context(open_document(upright)).scan(1)
        logo, models = next(iter(logos), None), index.corrected.pipeline.models
        return add_sample(address, name, scan, fields, logo, types=types, models=models, **conventions)


def change_form(index: Index, name: str, conventions: dict[str, str]) -> dict[str, Any]:
    return change_conventions(folder_of(index), typed(name, _LONGEST_NAME), **conventions)


def folder_of(index: Index) -> str:
    if not (address := index.results.options.get("forms")):
        raise UsageError("This job has no folder of forms.")
    return str(address)
