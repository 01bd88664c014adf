"""The form file: FOLDER/NAME/form.toml, beside its samples."""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from inkmill.errors import SetupError, UsageError
from inkmill.forms.values import DATE_ORDERS, DECIMAL_MARKS, FIELD_TYPES, Conventions, FieldType
from inkmill.page import Box

FORMAT_VERSION = 1
FORM_FILE = "form.toml"
_NAME = re.compile(r'(?![. ])[^\x00-\x1f/\\:*?"<>|]{1,80}(?<![. ])')
_MIN_BOX_SIDE = 4


@dataclass(frozen=True)
class FieldPosition:
    """Where a field is in one sample. It moves with its `anchor`: printed words, or their box."""

    box: Box
    anchor: Box | str | None = None


@dataclass(frozen=True)
class Sample:
    image: Path
    size: tuple[int, int]
    logo: Box | None
    heading: Box | None
    """The issuer's printed name and address. It identifies a form without a logo, and backs up a logo."""
    places: Mapping[str, FieldPosition]


@dataclass(frozen=True)
class Form:
    name: str
    language: str
    conventions: Conventions
    fields: Mapping[str, FieldType]
    samples: tuple[Sample, ...]


def form_folder(folder: Path, name: str) -> Path:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f'{name!r} cannot name a form. Use up to 80 characters, none of / \\ : * ? " < > |, '
            "and no dot or space at either end."
        )
    return folder / name


def read_forms(folder: Path) -> list[Form]:
    """Every form in the folder, by name. The first mistake raises `SetupError`, with its file and field."""
    if not folder.is_dir():
        raise SetupError(f"There is no folder of forms at {folder}. Make one with `inkmill forms add`.")
    return [read_form(path.parent) for path in sorted(folder.glob(f"[!.]*/{FORM_FILE}"))]


def read_form(folder: Path) -> Form:
    path = folder / FORM_FILE
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise SetupError(f"{folder.name}/{FORM_FILE} cannot be read as UTF-8 text: {error}.") from error
    return parse_form(folder, text)


def parse_form(folder: Path, text: str) -> Form:
    file = f"{folder.name}/{FORM_FILE}"
    try:
        top = _Table(tomllib.loads(text), f"{file}: ")
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{file}: {error}.") from error
    if top.get("version", int) > FORMAT_VERSION:
        raise SetupError(f"{file} was written by a newer inkmill: upgrade to use it.")
    top.only("version", "language", "date_order", "decimal_mark", "fields", "samples")
    types = top.table("fields")
    fields = {name: types.choice(name, FIELD_TYPES) for name in types.values}
    samples = tuple(
        _sample(_Table(values, f"{file}: sample {number}: "), folder, fields)
        for number, values in enumerate(top.get("samples", list), 1)
    )
    if not samples:
        top.fail("samples", "needs at least one sample")
    for name in fields:
        if not any(name in sample.places for sample in samples):
            types.fail(name, "has a box in no sample")
    conventions = Conventions(top.choice("date_order", DATE_ORDERS), top.choice("decimal_mark", DECIMAL_MARKS))
    return Form(folder.name, top.get("language", str, "eng"), conventions, fields, samples)


def box_mistake(box: Any, size: tuple[int, int]) -> str | None:
    if not isinstance(box, list | tuple) or len(box) != 4 or any(type(edge) is not int for edge in box):
        return "must be four whole numbers: x0, y0, x1, y1"
    if min(box[2] - box[0], box[3] - box[1]) < _MIN_BOX_SIDE:
        return f"must be x0, y0, x1, y1 with x1 and y1 at least {_MIN_BOX_SIDE} pixels past x0 and y0"
    # A box drawn a little over the edge is harmless.
    slack = max(size) // 50
    if min(box[:2]) < -slack or box[2] > size[0] + slack or box[3] > size[1] + slack:
        return f"lies outside the sample, which is {size[0]} x {size[1]} pixels"
    return None


def _sample(table: "_Table", folder: Path, fields: Collection[str]) -> Sample:
    table.only("image", "size", "logo", "heading", "fields")
    image, size = table.get("image", str), tuple(table.get("size", list))
    if not _NAME.fullmatch(image) or not (folder / image).is_file():
        table.fail("image", f"names {image!r}, which is no file beside {FORM_FILE}")
    if len(size) != 2 or any(type(side) is not int or side < 1 for side in size):
        table.fail("size", "must be the image's width and height")
    logo, heading = (table.box(key, size) if key in table.values else None for key in ("logo", "heading"))
    if not logo and not heading:
        table.fail("logo", "or heading must be given")
    listed, places = table.table("fields"), {}
    for name in listed.values:
        if name not in fields:
            listed.fail(name, "has no type under [fields]")
        place = listed.table(name)
        place.only("box", "anchor")
        anchor = place.values.get("anchor")
        places[name] = FieldPosition(
            place.box("box", size), (anchor or None) if isinstance(anchor, str | None) else place.box("anchor", size)
        )
    return Sample(folder / image, size, logo, heading, places)


class _Table:
    """A TOML table that knows its place in the file."""

    def __init__(self, values: Any, place: str) -> None:
        if not isinstance(values, dict):
            raise SetupError(f"{place.rstrip('.: ')} must be a table.")
        self.values, self.place = values, place

    def fail(self, key: str, mistake: str) -> NoReturn:
        raise SetupError(f"{self.place}{key} {mistake}.")

    def only(self, *known: str) -> None:
        for key in self.values:
            if key not in known:
                self.fail(
                    key, f"is not a setting; use {' or '.join(difflib.get_close_matches(key, known, 1) or known)}"
                )

    def get(self, key: str, kind: type, default: Any = None) -> Any:
        value = self.values.get(key, default)
        if type(value) is not kind:
            wanted = {int: "a whole number", str: "text in quotes", list: "a list"}[kind]
            self.fail(key, "is missing" if value is None else f"must be {wanted}")
        return value

    def table(self, key: str) -> "_Table":
        return _Table(self.values.get(key, {}), f"{self.place}{key}.")

    def choice(self, key: str, options: tuple[str, ...]) -> Any:
        value = self.values.get(key)
        if value is not None and value not in options:
            self.fail(key, f"is {value!r}, but must be one of {' '.join(map(repr, options))}")
        return value

    def box(self, key: str, size: tuple[int, int]) -> Box:
        if mistake := box_mistake(self.values.get(key), size):
            self.fail(key, mistake)
        return tuple(self.values[key])
