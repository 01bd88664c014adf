"""The weight file: safetensors whose metadata says what the model is and how to run it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from inkmill.errors import SetupError
from inkmill.vision.arrays import Array

FORMAT_VERSION = 1
SCALE = ".scale"


@dataclass(frozen=True)
class Description:
    card: dict[str, Any]
    """For people: purpose, recipe, seed, sources with their terms, and figures."""
    settings: dict[str, Any] = field(default_factory=dict)
    """For the pipeline, such as the alphabet."""
    architecture: str = ""
    """`module:Class` under `inkmill.nets`, built with `arguments`. Empty for a model that is only tables."""
    arguments: dict[str, Any] = field(default_factory=dict)
    graph: list[dict[str, Any]] = field(default_factory=list)
    """The traced network with the range of each value, so that a CPU runs it in 8 bits without torch."""


def write_weights(path: Path, description: Description, tensors: dict[str, Array]) -> None:
    metadata = json.dumps({"format": FORMAT_VERSION, **asdict(description)}, ensure_ascii=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    partial.write_bytes(save(contiguous, {"inkmill": metadata}))
    partial.replace(path)


def read_description(path: Path) -> Description:
    try:
        with safe_open(path, "numpy") as file:
            stored = json.loads((file.metadata() or {})["inkmill"])
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise SetupError(f"{path} is not a whole inkmill model ({error}).") from error
    if stored.pop("format") > FORMAT_VERSION:
        raise SetupError(f"{path} was written by a newer inkmill: upgrade to use it.")
    return Description(**stored)


def read_tensors(path: Path) -> dict[str, Array]:
    return load_file(path)


def quantised(state: dict[str, Array]) -> dict[str, Array]:
    """Kernels and matrices as 8-bit integers, with a scale for each output."""
    tensors = {}
    for name, values in state.items():
        if values.ndim < 2:
            tensors[name] = values
            continue
        scale = np.abs(values).max(tuple(range(1, values.ndim)), keepdims=True).clip(1e-12) / 127
        tensors |= {name: (values / scale).round().astype(np.int8), name + SCALE: scale}
    return tensors


def dequantised(tensors: dict[str, Array]) -> dict[str, Array]:
    return {
        name: values * tensors[name + SCALE] if name + SCALE in tensors else values
        for name, values in tensors.items()
        if not name.endswith(SCALE)
    }
