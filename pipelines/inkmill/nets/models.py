"""Finding weight files, and loading each once."""

from __future__ import annotations

import hashlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from inkmill.errors import SetupError, UsageError

if TYPE_CHECKING:
    from inkmill.nets.runtime import Network

BUNDLED = Path(__file__).parent.parent / "weights"
SUFFIX = ".safetensors"


class Models:
    """The bundled models, overridden by files of the same name in `folder`."""

    def __init__(self, folder: Path | str | None = None, device: str = "auto") -> None:
        if device not in ("auto", "cpu", "cuda"):
            raise UsageError(f"The device is auto, cpu or cuda, not {device!r}.")
        self.device = device
        self._paths = {path.stem: path for path in BUNDLED.glob(f"*{SUFFIX}")}
        self._networks: dict[str, Network] = {}
        if folder is not None:
            own = {path.stem: path for path in Path(folder).glob(f"*{SUFFIX}")}
            if not own:
                raise SetupError(f"{folder} holds no {SUFFIX} file.")
            self._paths |= own

    @cached_property
    def device_in_use(self) -> str:
        from inkmill.nets.runtime import choose_device

        return choose_device(self.device)

    def names(self) -> list[str]:
        return sorted(self._paths)

    def path(self, name: str) -> Path:
        if name not in self._paths:
            raise SetupError(f"There is no model {name!r}. The models are {', '.join(self.names())}.")
        return self._paths[name]

    def is_bundled(self, name: str) -> bool:
        return self.path(name).parent == BUNDLED

    def digest(self, name: str) -> str:
        with self.path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def network(self, name: str) -> Network:
        from inkmill.nets.runtime import Network

        if name not in self._networks:
            self._networks[name] = Network(self.path(name), self.device_in_use)
        return self._networks[name]
