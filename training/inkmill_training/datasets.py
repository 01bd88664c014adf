"""Reading a dataset's files, and holding a part of it out for validation."""

import json
import zlib
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from inkmill.errors import SetupError
from inkmill.vision.arrays import Pixels

T = TypeVar("T")


def require(path: Path) -> Path:
    if not path.exists():
        raise SetupError(f"{path} is missing; see docs/training.md for the layout of --data.")
    return path


def read_jsonl(path: Path, missing_ok: bool = False) -> list[dict[str, Any]]:
    """The rows of a file such as truth.jsonl."""
    if missing_ok and not path.exists():
        return []
    rows = []
    # As bytes, so that a line separator of Unicode inside a string does not end its row.
    for number, line in enumerate(require(path).read_bytes().splitlines(), 1):
        if line.strip():
            try:
                rows.append(json.loads(line))
            except ValueError as error:
                raise SetupError(f"Line {number} of {path} is not JSON: {error}") from error
    return rows


def read_image(file: Path | BytesIO, mode: str = "L") -> Pixels:
    return np.asarray(Image.open(file).convert(mode))


def in_validation_split(group: str, one_in: int) -> bool:
    """By a hash, so that the samples of one group stay together, and on their side as the dataset grows."""
    return zlib.crc32(group.encode()) % one_in == 0


def split_by_position(samples: Sequence[T], one_in: int) -> tuple[list[T], list[T]]:
    """The samples to train on, and those held out: the first of every `one_in`."""
    return [sample for index, sample in enumerate(samples) if index % one_in], list(samples[::one_in])
