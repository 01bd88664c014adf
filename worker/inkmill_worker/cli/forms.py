"""The forms commands: add, list, show and remove."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkmill.errors import PageError, UsageError
from inkmill_worker.form_folders import editing
from inkmill_worker.store import locate
from inkmill_worker.system.faults import disk_faults

if TYPE_CHECKING:
    from inkmill.forms.enrolment.form_file import Form
    from inkmill.page import Box

app = typer.Typer(help="Enrol and inspect the forms that `inkmill run forms` recognises.", no_args_is_help=True)

_BOX = "x0,y0,x1,y1"
Name = Annotated[str, typer.Argument(help="The form's name, which becomes the label of its pages.")]
Folder = Annotated[str, typer.Option("--forms", metavar="DIR", help="The folder of forms: a path or an s3:// address.")]


@app.command()
def add(
    name: Name,
    sample: Annotated[str, typer.Argument(help="An upright scan of the form: a path or an s3:// address.")],
    folder: Folder,
    logo: Annotated[str | None, typer.Option(metavar=_BOX, help="The logo's box. Found if not given.")] = None,
    heading: Annotated[str | None, typer.Option(metavar=_BOX, help="Know the form by this print, not a logo.")] = None,
    fields: Annotated[
        list[str] | None, typer.Option("--field", metavar=f"NAME={_BOX}", help="A value to read. Repeat for each.")
    ] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="NAME=TYPE", help="text, digits, amount or date.")
    ] = None,
    anchors: Annotated[
        list[str] | None, typer.Option("--anchor", metavar="NAME=WORDS", help="Words that the field moves with.")
    ] = None,
    lang: Annotated[str | None, typer.Option(help="Tesseract's languages, such as kor+eng.")] = None,
    date_order: Annotated[str | None, typer.Option(help="dmy, mdy or ymd.")] = None,
    decimal_mark: Annotated[str | None, typer.Option(help="A point or a comma.")] = None,
    page: Annotated[int, typer.Option(min=1, help="The page of SAMPLE.")] = 1,
    models: Annotated[
        Path | None, typer.Option(help="A folder of weight files that override the bundled ones.")
    ] = None,
) -> None:
    """Learn a form from one sample. Adding a name again adds another sample of it."""
    from inkmill.decode import open_document
    from inkmill.forms.enrolment.enrol import enrol
    from inkmill.nets.models import Models

    boxes = {field: _box(f"--field {field}", text) for field, text in _pairs("--field", fields).items()}
    store, key = locate(sample)
    if not store.stat(key):
        raise UsageError(f"There is no file {sample}.")
    try:
        with store.open(key) as file, open_document(file) as document, editing(folder, name) as local:
            if page > len(document):
                raise UsageError(f"{sample} has no page {page}: it ends at page {len(document)}.")
            form = enrol(
                local,
                name,
                document.scan(page),
                boxes,
                _box("--logo", logo) if logo else None,
                heading=_box("--heading", heading) if heading else None,
                types=_pairs("--type", types),
                anchors=_pairs("--anchor", anchors),
                language=lang,
                date_order=date_order,
                decimal_mark=decimal_mark,
                models=Models(models, "cpu"),
            )
    except PageError as error:
        raise UsageError(f"{sample} cannot be a sample: {error}") from error
    typer.echo(_summary(form))
    if "date" in form.fields.values() and not form.conventions.date_order:
        typer.echo("A date such as 03/04/2026 will have no parsed value until the form has a date_order.", err=True)


@app.command("list")
def list_forms(folder: Folder) -> None:
    """List the forms, and report any mistake in their files."""
    from inkmill.forms.enrolment.form_file import read_forms

    with editing(folder) as local:
        for form in read_forms(local):
            typer.echo(_summary(form))


@app.command()
def show(
    name: Name,
    folder: Folder,
    out: Annotated[Path | None, typer.Option(help="The PNG file to write. Default: NAME-boxes.png.")] = None,
    sample: Annotated[int, typer.Option(min=1, help="Which of the form's samples.")] = 1,
) -> None:
    """Draw a sample with its logo, fields and anchors."""
    from inkmill.forms.enrolment.form_file import read_form
    from inkmill.forms.enrolment.preview import draw_sample

    with editing(folder, name) as local:
        form = read_form(_home(local, name, folder))
        if sample > len(form.samples):
            raise UsageError(f"{name} has no sample {sample}: it has {len(form.samples)}.")
        out = out or Path(f"{name}-boxes.png")
        if any(out.resolve() == each.image.resolve() for each in form.samples):
            raise UsageError(f"{out} is the sample itself. Choose another --out.")
        drawn = draw_sample(form, form.samples[sample - 1])
    with disk_faults(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        drawn.save(out, "PNG")
    typer.echo(f"{_summary(form)}\nDrawn in {out}")


@app.command()
def remove(name: Name, folder: Folder) -> None:
    """Delete a form's folder, with its samples."""
    with editing(folder, name) as local:
        home = _home(local, name, folder)
        if home.is_symlink():
            home.unlink()
        else:
            shutil.rmtree(home)
    typer.echo(f"Removed {name}")


def _home(local: Path, name: str, address: str) -> Path:
    from inkmill.forms.enrolment.form_file import FORM_FILE, form_folder

    home = form_folder(local, name)
    if not (home / FORM_FILE).is_file():
        raise UsageError(f"There is no form {name!r} in {address}.")
    return home


def _summary(form: Form) -> str:
    mark = "logo" if any(sample.logo for sample in form.samples) else "heading"
    fields = ", ".join(f"{name} ({kind})" for name, kind in form.fields.items()) or "no fields"
    count = len(form.samples)
    samples = "1 sample" if count == 1 else f"{count} samples"
    return f"{form.name}: {samples}, known by its {mark}; {fields}"


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given or ():
        name, equals, value = (
            part.strip() for part in (text.partition if option == "--anchor" else text.rpartition)("=")
        )
        if not equals or not name:
            raise UsageError(f"{option} takes NAME=VALUE, not {text!r}.")
        if name in pairs:
            raise UsageError(f"{option} {name} is given twice.")
        pairs[name] = value
    return pairs


def _box(option: str, text: str) -> Box:
    try:
        x0, y0, x1, y1 = (round(float(edge)) for edge in re.split(r"[,\s]+", text.strip("[]() ")))
    except (ValueError, OverflowError):
        raise UsageError(f"{option} takes four numbers, {_BOX}, not {text!r}.") from None
    return x0, y0, x1, y1
