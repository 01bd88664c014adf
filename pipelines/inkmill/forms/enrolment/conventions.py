"""Telling a form that is already enrolled how it writes dates and amounts."""

from pathlib import Path

import tomlkit

from inkmill.errors import SetupError, UsageError
from inkmill.forms.enrolment.form_file import FORM_FILE, Form, form_folder, parse_form


def set_conventions(folder: Path, name: str, date_order: str | None = None, decimal_mark: str | None = None) -> Form:
    """What is not given stays as it is, and so do the file's comments. A refusal changes nothing."""
    home = form_folder(folder, name)
    if not (home / FORM_FILE).is_file():
        raise UsageError(f"There is no form {name!r}.")
    document = tomlkit.parse((home / FORM_FILE).read_text(encoding="utf-8-sig"))
    document.update(
        {key: value for key, value in (("date_order", date_order), ("decimal_mark", decimal_mark)) if value}
    )
    try:
        form = parse_form(home, text := tomlkit.dumps(document))
    except SetupError as error:
        raise UsageError(str(error)) from error
    partial = home / f".{FORM_FILE}.partial"
    partial.write_text(text, encoding="utf-8")
    partial.replace(home / FORM_FILE)
    return form
