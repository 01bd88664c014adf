"""Changing a folder of forms, on disk or in S3."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from inkmill.errors import UsageError
from inkmill_worker.store import S3, absolute, checked, open_store
from inkmill_worker.system.faults import disk_faults

if TYPE_CHECKING:
    from inkmill.forms.enrolment.form_file import Form


@contextmanager
def editing(address: str | Path, name: str = "") -> Iterator[Path]:
    """The folder of forms as a local path. From S3 it is a copy, of one form if named, whose changes are sent back."""
    from inkmill.forms.enrolment.form_file import FORM_FILE, form_folder

    address = absolute(address)
    if not address.startswith(S3):
        with disk_faults(address):
            yield Path(address)
        return
    store = open_store(address)
    with TemporaryDirectory() as scratch:
        local, fetched = Path(scratch), {}
        if name:
            form_folder(local, name)
        for key, *_ in store.list(name):
            if key.count("/") == 1:
                (local / checked(key)).parent.mkdir(exist_ok=True)
                # Only a named form is opened beyond its file.
                (local / key).write_bytes(store.read(key) if name or key.endswith(FORM_FILE) else b"")
                fetched[key] = (local / key).read_bytes()
        yield local
        files = {path.relative_to(local).as_posix(): path.read_bytes() for path in local.glob("*/*")}
        if clashes := [key for key in files.keys() - fetched.keys() if store.stat(key)]:
            raise UsageError(f"{store.address_of(clashes[0])} was added meanwhile. Try again.")
        for key in sorted(files, key=lambda key: key.endswith(FORM_FILE)):
            if files[key] != fetched.get(key):
                store.write(key, files[key])
        store.delete(fetched.keys() - files.keys())


def add_sample(address: str, name: str, *arguments: Any, **options: Any) -> dict[str, Any]:
    """Takes what `enrol` takes after the folder, and describes the form."""
    from inkmill.forms.enrolment.enrol import enrol

    with editing(address, name) as folder:
        return _described(enrol(folder, name, *arguments, **options), address)


def change_conventions(address: str, name: str, **conventions: str) -> dict[str, Any]:
    from inkmill.forms.enrolment.conventions import set_conventions

    with editing(address, name) as folder:
        return _described(set_conventions(folder, name, **conventions), address)


def _described(form: "Form", address: str) -> dict[str, Any]:
    facts = {"name": form.name, "samples": len(form.samples), "fields": form.fields, "folder": address}
    return facts | form.conventions._asdict()
