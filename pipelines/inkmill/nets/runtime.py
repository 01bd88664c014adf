"""Runs a trained network on arrays, on the best device at hand."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from inkmill.errors import SetupError
from inkmill.nets.detection import Detections, decode_maps, detector_input
from inkmill.nets.ranking import best_of_shortlists, shortlist
from inkmill.nets.weights import read_description, read_tensors
from inkmill.vision.arrays import Array, Pixels

# Small batches stay in a core's cache; a GPU wants them large.
_CPU_BATCH_PIXELS = 16 * 40 * 40
_GPU_BATCH_PIXELS = 2048 * 40 * 40
# An allowance for a process's CUDA context, its kernels and one batch.
_GPU_PROCESS_BYTES = 3 * 2**30
_GPU_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")

log = logging.getLogger(__name__)


def choose_device(wanted: str) -> str:
    """`cpu` or `cuda`. Torch takes a second to import, so it is asked only where a GPU driver is present."""
    if wanted == "cpu" or (wanted == "auto" and not any(Path(file).exists() for file in _GPU_DRIVER_FILES)):
        return "cpu"
    if not (problem := _gpu_problem()):
        return "cuda"
    if wanted == "cuda":
        raise SetupError(f"--device cuda needs a GPU that torch can run, but {problem}")
    log.warning("Using the CPU, not the GPU: %s Give --device cpu to skip this check.", problem)
    return "cpu"


def processes_that_fit_gpu() -> int:
    import torch

    free, _ = torch.cuda.mem_get_info()
    return max(1, free // _GPU_PROCESS_BYTES)


def _gpu_problem() -> str | None:
    """Torch calls a card available even if it has no kernels for it, so only running one is proof."""
    try:
        import torch
    except (ImportError, OSError) as error:
        return f"torch cannot be imported ({error})."
    if not torch.cuda.is_available():
        return f"torch {torch.__version__} finds none. It needs a CUDA build, and a driver as new as that build."
    try:
        ones = torch.ones(1, 1, 3, 3, dtype=torch.float16, device="cuda")
        torch.conv2d(ones, ones).item()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return f"torch {torch.__version__} fails on this card ({cause})."
    return None


class Network:
    def __init__(self, path: Path, device: str) -> None:
        self.path, self.device = path, device
        self.description = read_description(path)
        self.settings = self.description.settings
        self._engines: dict[tuple[int, ...], Callable[..., list[Array]]] = {}

    def detect(self, image: Pixels, threshold: float) -> Detections:
        """A detector's peaks on one image of any size, before overlaps are suppressed."""
        strides = self.settings["strides"]
        return decode_maps(self.maps(image)[: len(strides)], strides, threshold)

    def maps(self, image: Pixels) -> list[Array]:
        """A detector's prediction maps for one image of any size, valid only until the next."""
        batch = detector_input(image)
        return [level[0] for level in self._engine((1, batch.shape[1], -1, -1))(batch)]

    def maps_of_each(self, images: Sequence[Pixels]) -> list[list[Array]]:
        """The same for several images, and valid for good. On a GPU those of one padded size share a batch."""
        inputs, found = list(map(detector_input, images)), dict[int, list[Array]]()
        by_shape = defaultdict(list)
        for index, each in enumerate(inputs):
            by_shape[index if self.device == "cpu" else each.shape].append(index)
        for indices in by_shape.values():
            batch = np.concatenate([inputs[index] for index in indices])
            levels = self._engine((1, batch.shape[1], -1, -1))(batch)
            found |= {index: [level[place].copy() for level in levels] for place, index in enumerate(indices)}
        return [found[index] for index in range(len(images))]

    def of_any_width(self, inputs: Array) -> Array:
        """The network's first output for inputs whose width may differ from call to call."""
        engine = self._engine((1, *inputs.shape[1:3], -1))
        size = 1 if self.device == "cpu" else self._batch_size(inputs)
        return np.concatenate([engine(inputs[start : start + size])[0].copy() for start in range(0, len(inputs), size)])

    def batches(self, inputs: Array) -> Iterator[list[Array]]:
        """The outputs for a few of `inputs` at a time, each valid only until the next."""
        size = self._batch_size(inputs)
        for start in range(0, len(inputs), size):
            batch = inputs[start : start + size]
            count = len(batch)
            if self.device == "cpu" and count < size:
                batch = np.resize(batch, (size, *batch.shape[1:]))
            yield [output[:count] for output in self._engine((size, *batch.shape[1:]))(batch)]

    def __call__(self, inputs: Array) -> list[Array]:
        """Each of the network's outputs for one or more inputs of one size."""
        parts = [[output.copy() for output in outputs] for outputs in self.batches(inputs)]
        return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]

    def likeliest(self, inputs: Array, count: int) -> tuple[Array, Array]:
        """A classifier's best `count` classes for each input, and their probabilities, in no order."""
        if self.device == "cpu":
            return best_of_shortlists([shortlist(logits, count) for (logits,) in self.batches(inputs)], count)
        engine, size = self._engine(()), self._batch_size(inputs)
        parts = [engine(inputs[start : start + size], count) for start in range(0, len(inputs), size)]
        probabilities, classes = map(np.concatenate, zip(*parts, strict=True))
        return classes.astype(int), probabilities

    def _batch_size(self, inputs: Array) -> int:
        pixels = _CPU_BATCH_PIXELS if self.device == "cpu" else _GPU_BATCH_PIXELS
        size = max(1, pixels // math.prod(inputs.shape[2:]))
        # A GPU pads to a power of two, which a full batch should be already.
        return size if self.device == "cpu" else 1 << (size.bit_length() - 1)

    def _engine(self, shape: tuple[int, ...]) -> Callable[..., list[Array]]:
        """The CPU compiles for each shape, where -1 stands for any size. One module on a GPU serves all."""
        shape = shape if self.device == "cpu" else ()
        if shape not in self._engines:
            if self.device == "cpu":
                from inkmill.nets.cpu_engine import CpuEngine

                self._engines[shape] = CpuEngine(self.description.graph, read_tensors(self.path), shape)
            else:
                from inkmill.nets.torch_engine import TorchEngine

                self._engines[shape] = TorchEngine(self.path, self.device)
        return self._engines[shape]
