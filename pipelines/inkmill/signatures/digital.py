"""Verifying a PDF's digital signatures with pyHanko. Nothing is fetched, and the system's roots are never used."""

from __future__ import annotations

import io
import logging
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

from inkmill.decode.pdf import PdfDocument
from inkmill.decode.pdf_structure import FileView
from inkmill.errors import UsageError
from inkmill.signatures.pdf_fields import signature_fields

INTACT, BROKEN, UNVERIFIED = "intact", "broken", "unverified"

# They would log a traceback for each certificate that leads to no root.
for _library in ("pyhanko", "pyhanko_certvalidator"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", module="pyhanko")


class DigitalSignature(TypedDict):
    field: str
    visible: bool
    certifies: bool
    integrity: str
    signer: str | None
    time: str | None
    timestamped: bool
    """The time is a timestamp's, and not the signer's own claim."""
    later_revisions: bool
    trusted: bool | None
    """None without roots to trust."""


_by_document: WeakKeyDictionary[PdfDocument, list[DigitalSignature]] = WeakKeyDictionary()


def read_trust_roots(path: Path) -> list[Any]:
    """The certificates in a PEM or DER file, or in those of a folder."""
    from pyhanko.keys import load_certs_from_pemder

    files = sorted(each for each in path.iterdir() if each.is_file()) if path.is_dir() else [path]
    roots = []
    for file in (file for file in files if file == path or not file.name.startswith(".")):
        try:
            roots += [root for root in load_certs_from_pemder([str(file)]) if root.subject.native]
        except OSError as error:
            raise UsageError(f"--trust-roots: {file.name} cannot be opened: {error.strerror}.") from error
        except (ValueError, TypeError, KeyError) as error:
            raise UsageError(f"--trust-roots: {file.name} is not a certificate in PEM or DER form.") from error
    if not roots:
        raise UsageError(f"--trust-roots: there is no certificate in {path.name}.")
    return roots


def digital_signatures(document: PdfDocument, roots: Sequence[Any]) -> list[DigitalSignature]:
    """One for each signed field, in the order of signing."""
    if document not in _by_document:
        fields = {field.name: field for field in signature_fields(document) if field.signed_bytes}
        with document.reading():
            embedded = _embedded(document) if fields else {}
            _by_document[document] = [
                DigitalSignature(
                    field=field.name,
                    visible=field.rectangle is not None,
                    certifies=field.certifies,
                    later_revisions=field.signed_bytes < document.file_size,
                    **_verified(embedded.get(field.name), roots),  # type: ignore[typeddict-item]
                )
                for field in sorted(fields.values(), key=lambda field: field.signed_bytes)
            ]
    return _by_document[document]


def _embedded(document: PdfDocument) -> dict[str, Any]:
    from pyhanko.pdf_utils.reader import PdfFileReader

    try:
        reader = PdfFileReader(io.BufferedReader(FileView(document.file, document.file_size)), strict=False)
        if reader.encrypted:
            reader.decrypt("")
        return {signature.field_name: signature for signature in reader.embedded_regular_signatures}
    except MemoryError:
        raise
    except Exception:  # A malformed signature raises whatever its parser meets first.
        return {}


def _verified(signature: Any, roots: Sequence[Any]) -> dict[str, Any]:
    from pyhanko.sign.validation import SignatureCoverageLevel, validate_pdf_signature
    from pyhanko.sign.validation.settings import KeyUsageConstraints
    from pyhanko_certvalidator import ValidationContext
    from pyhanko_certvalidator.policy_decl import AcceptAllAlgorithms

    try:
        # Old contracts were signed with SHA-1, and with certificates that have expired since.
        context = ValidationContext(
            trust_roots=list(roots),
            allow_fetching=False,
            moment=signature.self_reported_timestamp,
            algorithm_usage_policy=AcceptAllAlgorithms(),
        )
        usage = KeyUsageConstraints(key_usage={"digital_signature", "non_repudiation"})
        # pyHanko's own comparison suspects the revisions that services add to honest files; `revisions` looks instead.
        options: dict[str, Any] = {"key_usage_settings": usage, "skip_diff": True}
        # It starts an event loop, which fails in a thread that runs one already, as a notebook's does.
        with ThreadPoolExecutor(1) as thread:
            status = thread.submit(validate_pdf_signature, signature, context, context, **options).result()
    except MemoryError:
        raise
    except Exception:
        return {"integrity": UNVERIFIED, "signer": None, "time": None, "timestamped": False, "trusted": None}
    covers = status.coverage is not None and status.coverage >= SignatureCoverageLevel.CONTIGUOUS_BLOCK_FROM_START
    stamp = status.timestamp_validity
    stamped = stamp.timestamp if stamp and stamp.intact and stamp.valid else None
    time, subject = stamped or status.signer_reported_dt, status.signing_cert.subject
    return {
        "integrity": INTACT if status.intact and status.valid and covers else BROKEN,
        "signer": str(subject.native.get("common_name") or subject.human_friendly),
        "time": time and time.isoformat(timespec="seconds"),
        "timestamped": stamped is not None,
        "trusted": status.trusted if roots else None,
    }


def described(signature: DigitalSignature) -> str:
    """Such as `Ann Orel, 2026-03-04, intact, trusted`."""
    trust = {True: "trusted", False: "not trusted", None: None}[signature["trusted"]]
    facts = (signature["signer"] or signature["field"], (signature["time"] or "")[:10], signature["integrity"], trust)
    return ", ".join(filter(None, (*facts, None if signature["visible"] else "invisible")))
