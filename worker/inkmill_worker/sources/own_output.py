"""What a job and its exports have written in DEST. However DEST and SOURCE overlap, none of it is an input."""

from __future__ import annotations

import os
import posixpath
from contextlib import suppress
from functools import cached_property, lru_cache

from inkmill.errors import PageError
from inkmill_worker.sources.addresses import files_below, is_local, local_path, open_file
from inkmill_worker.store.keys import EVIDENCE, EXPORTS, is_job_key


class OwnOutput:
    def __init__(self, dest: str) -> None:
        """`dest` is normalised."""
        self._dest, self._real_folder = dest, lru_cache(1024)(os.path.realpath)
        # The evidence folder may be a link to another disk.
        self._roots = [(f"{self._real(posixpath.join(dest, EVIDENCE))}/", f"{EVIDENCE}/")]
        self._roots.append((posixpath.join(self._real(dest), ""), ""))

    def __contains__(self, address: str) -> bool:
        real = self._real(address)
        for root, prefix in self._roots:
            if real.startswith(root):
                key = prefix + real.removeprefix(root)
                return is_job_key(key) or hash(key) in self._exported
        return False

    def _real(self, address: str) -> str:
        if not is_local(address) or "\0" in (path := local_path(address)):
            return address
        if os.path.islink(path):  # noqa: PTH114 (Path.is_symlink raises in an unreadable folder)
            return os.path.realpath(path)
        folder, _, name = path.rpartition("/")
        return f"{self._real_folder(folder or '/').rstrip('/')}/{name}"

    @cached_property
    def _exported(self) -> set[int]:
        """Hashes of the keys in the exports' records, whose lines are a digest, two spaces and a name."""
        keys: set[int] = set()
        for record in files_below(f"{self._dest}/{EXPORTS}/in", ()):
            if record.document.endswith(".sha256"):
                with suppress(PageError), open_file(record.address, record.size) as file:
                    folder, lines = posixpath.dirname(record.document), file.read().decode(errors="replace")
                    keys.update(hash(posixpath.join(folder, line.partition("  ")[2])) for line in lines.split("\n"))
        return keys
