"""Certificates and digital signatures for the tests."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import cache

from asn1crypto import keys, x509
from cryptography import x509 as builder
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pyhanko.pdf_utils import generic
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign import fields, signers
from pyhanko_certvalidator.registry import SimpleCertificateStore

DER = serialization.Encoding.DER


@cache
def signer(name):
    """With a self-signed certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = builder.Name([builder.NameAttribute(builder.NameOID.COMMON_NAME, name)])
    certificate = (
        builder.CertificateBuilder(subject, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(builder.KeyUsage(True, *[False] * 8), critical=True)
        .sign(key, hashes.SHA256())
    )
    private = key.private_bytes(DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return signers.SimpleSigner(
        x509.Certificate.load(certificate.public_bytes(DER)),
        keys.PrivateKeyInfo.load(private),
        SimpleCertificateStore(),
    )


def sign(path, name, box=None, digest="sha256", change=None):
    """Add a revision in which `name` signs in `box`, or invisibly, after making `change` to the writer."""
    writer = IncrementalPdfFileWriter(io.BytesIO(path.read_bytes()))
    if change:
        change(writer)
    metadata = signers.PdfSignatureMetadata(field_name=name, md_algorithm=digest)
    spec = fields.SigFieldSpec(name, box=box and tuple(box))
    # The browser's tests leave an event loop running in this thread, and pyHanko needs its own.
    with ThreadPoolExecutor(1) as thread:
        signed = thread.submit(signers.sign_pdf, writer, metadata, signer(name), new_field_spec=spec).result()
    path.write_bytes(signed.getvalue())
    return path


def revise(path, change):
    writer, data = IncrementalPdfFileWriter(io.BytesIO(path.read_bytes())), io.BytesIO()
    change(writer)
    writer.write(data)
    path.write_bytes(data.getvalue())
    return path


def overprint(writer):
    writer.add_stream_to_page(
        0, writer.add_object(generic.StreamObject(stream_data=b"BT /F 11 Tf 460 672 Td (1) Tj ET"))
    )


def add_page(writer):
    box = generic.ArrayObject(map(generic.NumberObject, (0, 0, 612, 792)))
    writer.insert_page(
        generic.DictionaryObject(
            {generic.pdf_name("/Type"): generic.pdf_name("/Page"), generic.pdf_name("/MediaBox"): box}
        )
    )


def retitle(writer):
    writer.set_info(generic.DictionaryObject({generic.pdf_name("/Title"): generic.TextStringObject("Filed")}))
