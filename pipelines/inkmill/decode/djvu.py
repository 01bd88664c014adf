"""DjVu through the programs of DjVuLibre."""

from __future__ import annotations

import io
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from inkmill.decode.document import Document, Layout, Scan
from inkmill.errors import PageError, SetupError
from inkmill.vision.arrays import Pixels

_MAX_SUBSAMPLING = 12
_TIMEOUT_SECONDS = 300


class DjvuScan(Scan):
    document: DjvuDocument

    def __init__(self, document: DjvuDocument, index: int) -> None:
        super().__init__(document)
        self._number = index + 1

    def _layout(self) -> Layout:
        report = self.document.run("djvused", "-e", f"select {self._number}; size; dump").decode(errors="replace")
        size = re.match(r"width=(\d+) height=(\d+)(?: rotation=(\d))?", report)
        if not size:
            raise PageError("The DjVu page is damaged: it states no size.")
        width, height, turns = map(int, size.groups("0"))
        dpi = re.search(r"(\d+) dpi", report)
        return Layout((height, width) if turns % 2 else (width, height), float(dpi[1]) if dpi else None)

    def _decode(self, reduction: float, colour: bool) -> Pixels:
        subsampling = min(int(reduction), _MAX_SUBSAMPLING)
        kind = "ppm" if colour else "pgm"
        image = self.document.run("ddjvu", f"-format={kind}", f"-page={self._number}", f"-subsample={subsampling}")
        width, height = map(int, image[:40].split()[1:3])
        shape = (height, width, 3) if colour else (height, width)
        return np.frombuffer(image, np.uint8)[-np.prod(shape) :].reshape(shape)


class DjvuDocument(Document):
    format = "DjVu"

    def run(self, program: str, *arguments: str) -> bytes:
        try:
            done = subprocess.run([program, self._path, *arguments], capture_output=True, timeout=_TIMEOUT_SECONDS)
        except FileNotFoundError as error:
            raise SetupError("Reading DjVu needs DjVuLibre: install the package djvulibre-bin.") from error
        if done.returncode:
            raise ValueError(done.stderr.decode(errors="replace").strip().partition("\n")[0])
        return done.stdout

    def close(self) -> None:
        self._cleanup.close()
        super().close()

    def _open(self) -> int:
        head = self.file.read(25)
        if 12 + int.from_bytes(head[8:12]) > self.file_size:
            raise self.truncated()
        # An indirect document names other files, which DjVuLibre would open wherever they are.
        if head[12:16] == b"DJVM" and not head[24] & 0x80:
            raise PageError("The DjVu file is only an index of other files. Bundle it with `djvmcvt -b`.")
        self._cleanup = ExitStack()
        self._path = self._local_path()
        return int(self.run("djvused", "-e", "n"))

    def _local_path(self) -> str:
        if isinstance(self.file, io.BufferedReader):
            return str(Path(self.file.name).absolute())
        copy = self._cleanup.enter_context(tempfile.NamedTemporaryFile(suffix=".djvu"))  # noqa: SIM115
        self.file.seek(0)
        shutil.copyfileobj(self.file, copy, 1 << 23)
        copy.flush()
        return copy.name

    def _scan(self, index: int) -> Scan:
        return DjvuScan(self, index)
