"""Weight files as torch modules: for GPUs, and for further training."""

from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from inkmill.errors import DeviceError, SetupError
from inkmill.nets.weights import dequantised, read_description, read_tensors
from inkmill.vision.arrays import Array


def load_module(path: Path) -> nn.Module:
    description = read_description(path)
    module, _, name = description.architecture.partition(":")
    # A weight file may name one of our networks and nothing else.
    kind = getattr(import_module(f"inkmill.nets.{module}"), name, None) if module.isidentifier() else None
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise SetupError(f"{path} names the unknown network {description.architecture!r}.")
    network = kind(**description.arguments)
    network.load_state_dict({key: torch.tensor(values) for key, values in dequantised(read_tensors(path)).items()})
    return network.eval()


def _padded(batch: Tensor) -> Tensor:
    """To a power of two, since cuDNN plans anew for each shape that it meets."""
    missing = (1 << (len(batch) - 1).bit_length()) - len(batch)
    return torch.cat([batch, batch[:missing]]) if missing else batch


class TorchEngine:
    def __init__(self, path: Path, device: str) -> None:
        self.device, self.dtype = device, torch.float32 if device == "cpu" else torch.float16
        self.network = load_module(path).to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, batch: Array, likeliest: int = 0) -> list[Array]:
        """With `likeliest`, only that many probabilities and their classes leave the device."""
        try:
            with torch.inference_mode():
                outputs = self.network(_padded(torch.from_numpy(batch).to(self.device).to(self.dtype)))
                if likeliest:
                    outputs = tuple(outputs.float().softmax(1).topk(likeliest))
                parts = outputs if isinstance(outputs, tuple) else [outputs]
                return [part[: len(batch)].float().cpu().numpy() for part in parts]
        except torch.OutOfMemoryError as error:
            if len(batch) == 1:
                raise DeviceError(f"The GPU has too little free memory: {error}") from error
        except RuntimeError as error:
            raise DeviceError(f"The GPU failed: {error}") from error
        halves = [self(half, likeliest) for half in np.array_split(batch, 2)]
        return [np.concatenate(parts) for parts in zip(*halves, strict=True)]
