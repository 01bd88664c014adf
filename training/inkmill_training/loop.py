"""The one training loop: seeded, resumable, on a budget, on a CPU or a GPU."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from inkmill.errors import UsageError
from inkmill.nets.torch_engine import load_module
from inkmill.nets.weights import Description, dequantised, quantised, read_description, read_tensors, write_weights
from inkmill.vision.arrays import Array
from inkmill_training.synthesis.shading import ShadingAugmenter
from inkmill_training.tracing import check_layers, save_network

_CHECKPOINT_SECONDS = 120
_WARM_UP_STEPS = 40
_DECAY_FRACTION = 0.6


class Recipe(ABC):
    """What is particular to one model. The first array of a batch is the network's input.

    `inkmill train` builds a recipe from `data`, `work` and `licensed_only`.
    """

    network: nn.Module
    arguments: dict[str, Any]
    """What `network` was built with."""
    learning_rate = 2e-3
    weight_decay = 0.05
    shading = "none"
    """One of `shading.KINDS`."""
    mines_hard_negatives = False
    """Then `batches` asks the network as it trains, which a loader's process cannot do."""

    @abstractmethod
    def batches(self, rng: np.random.Generator) -> Iterator[Sequence[Array]]:
        """Training batches, without end."""

    @abstractmethod
    def loss(self, batch: Sequence[Tensor]) -> Tensor: ...

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Metrics on the validation split, which `batches` leaves out."""

    def sources(self) -> dict[str, str]:
        """The datasets that it trains on, with the terms of each part, for the model's card."""
        return {}

    def settings(self) -> dict[str, Any]:
        """What the pipeline needs to know beside the weights."""
        return {}

    def load_backbone(self) -> None:  # noqa: B027
        """Take first weights from elsewhere. Called unless the run fine-tunes a model."""

    def adapt_weights(self, state: dict[str, Tensor], description: Description) -> dict[str, Tensor]:
        """Make the state of the model to fine-tune fit `network`. Override it where the head has changed."""
        if description.settings.get("alphabet") != self.settings().get("alphabet"):
            raise UsageError("The model to fine-tune has another character set than this recipe.")
        return state

    def check(self) -> None:
        """Refuse, before any training, a network that `write` cannot describe."""
        check_layers(self.network)

    def read(self, path: Path) -> None:
        """Start `network` from a weight file."""
        state = self.adapt_weights(load_module(path).state_dict(), read_description(path))
        try:
            self.network.load_state_dict(state)
        except RuntimeError as error:
            raise UsageError(f"{path} does not fit this recipe's network. {error}") from error

    def write(self, path: Path, card: dict[str, Any]) -> None:
        first, second = (batch[0] for batch in islice(self.batches(np.random.default_rng(0)), 2))
        sample = np.concatenate([first, second]) if first.shape == second.shape else first
        save_network(path, self.network, self.arguments, sample, card, self.settings())


class NumpyRecipe(Recipe):
    """For a network that NumPy runs from its named weights, so that its file has no graph."""

    network: nn.ParameterDict
    is_quantised = False

    def check(self) -> None:
        """Any layer will do."""

    def read(self, path: Path) -> None:
        if read_description(path).settings != self.settings():
            raise UsageError("The model to fine-tune has another character set than this recipe.")
        tensors = dequantised(read_tensors(path))
        self.network.load_state_dict({name: torch.tensor(values) for name, values in tensors.items()})

    def write(self, path: Path, card: dict[str, Any]) -> None:
        tensors = {name: each.detach().cpu().numpy() for name, each in self.network.items()}
        write_weights(path, Description(card, self.settings()), quantised(tensors) if self.is_quantised else tensors)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Training ends after `minutes` or after `steps`, whichever comes first. Only steps make runs comparable."""

    minutes: float = math.inf
    steps: int | None = None

    def fraction_spent(self, step: int, seconds: float) -> float:
        return max(step / (self.steps or math.inf), seconds / (60 * self.minutes))


def train(
    recipe: Recipe, budget: Budget, checkpoint: Path, seed: int = 0, device: str = "cpu", loaders: int = 0
) -> dict[str, float]:
    """Train `recipe.network` in place, going on from `checkpoint` if it exists. Returns the validation metrics."""
    network = recipe.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = _Optimiser(network, recipe.weight_decay)
    augmenter = ShadingAugmenter(recipe.shading).to(device)
    step, seconds = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        network.load_state_dict(saved["network"])
        optimiser.load(saved["optimiser"])
        augmenter.load_state_dict(saved.get("shader", {}), strict=False)
        step, seconds = saved["step"], saved["seconds"]

    def save() -> dict[str, float]:
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        state = {"network": network.state_dict(), "optimiser": optimiser.state(), "step": step, "seconds": seconds}
        torch.save(state | {"shader": augmenter.state_dict()}, checkpoint.with_suffix(".partial"))
        checkpoint.with_suffix(".partial").replace(checkpoint)
        network.eval()
        with torch.no_grad():
            return {"steps": step, "minutes": round(seconds / 60, 1), **recipe.validate()}

    started, saved_at, losses = time.monotonic() - seconds, seconds, []
    bfloat16 = device != "cpu" or torch.cpu._is_avx512_bf16_supported()
    loaders = 0 if recipe.mines_hard_negatives else loaders
    network.train()
    for batch in DataLoader(_BatchStream(recipe, (seed, step)), batch_size=None, num_workers=loaders):
        seconds = time.monotonic() - started
        spent = budget.fraction_spent(step, seconds)
        if spent >= 1:
            break
        images, *targets = (array.to(device, non_blocking=True) for array in batch)
        images = augmenter(images)
        with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=bfloat16):
            loss = recipe.loss([images, *targets])
        loss.backward()
        augmenter.update()
        step += 1
        optimiser.step(recipe.learning_rate * min(step / _WARM_UP_STEPS, 1, (1 - spent) / _DECAY_FRACTION))
        losses.append(loss.detach())
        if seconds - saved_at > _CHECKPOINT_SECONDS:
            print({"loss": round(torch.stack(losses).mean().item(), 4), **save()}, flush=True)
            saved_at, losses = seconds, []
            network.train()
    return save()


@torch.no_grad()
def average_weights(recipe: Recipe, other: dict[str, Tensor]) -> dict[str, float]:
    """Move the network halfway to the state `other`, and validate it there."""
    for name, values in recipe.network.state_dict().items():
        if values.is_floating_point():
            values.lerp_(other[name].to(values.device), 0.5)
    return recipe.validate()


def export(recipe: Recipe, path: Path, purpose: str, run: dict[str, Any]) -> None:
    """Write the trained network as a weight file. `run` goes on its card: the command, seed and metrics,
    and any `sources` of the weights that it started from."""
    recipe.write(path, {"purpose": purpose, **run, "sources": run.get("sources", {}) | recipe.sources()})


def infer(network: nn.Module, inputs: Array) -> Any:
    """Run a torch network on an array, on the network's device."""
    return network(torch.from_numpy(inputs).to(next(network.parameters()).device))


class _BatchStream(IterableDataset[Sequence[Array]]):
    def __init__(self, recipe: Recipe, seed: tuple[int, int]) -> None:
        self.recipe, self.seed = recipe, seed

    def __iter__(self) -> Iterator[Sequence[Array]]:
        loader = get_worker_info()
        return self.recipe.batches(np.random.default_rng([*self.seed, loader.id if loader else 0]))


class _Optimiser:
    """Muon for the hidden convolutions, where it needs far fewer steps, and AdamW for the rest."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        self.network = network
        trained = [weight for weight in network.parameters() if weight.requires_grad]
        self.kernels = [weight for weight in trained if weight.ndim == 4 and min(weight.shape[:2]) >= 16]
        rest = [weight for weight in trained if not any(weight is kernel for kernel in self.kernels)]
        # Muon takes matrices only; these share their memory with the kernels.
        self.matrices = [self._matrix(kernel.data) for kernel in self.kernels]
        groups = [
            {"params": [weight for weight in rest if weight.ndim > 1], "weight_decay": weight_decay},
            {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
        ]
        self.parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)]
        if self.matrices:
            self.parts += [torch.optim.Muon(self.matrices, weight_decay=weight_decay, adjust_lr_fn="match_rms_adamw")]

    @staticmethod
    def _matrix(kernel: Tensor) -> Tensor:
        return kernel.permute(0, 2, 3, 1).flatten(1)

    def step(self, learning_rate: float) -> None:
        for matrix, kernel in zip(self.matrices, self.kernels, strict=True):
            matrix.grad = None if kernel.grad is None else self._matrix(kernel.grad)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = learning_rate
            part.step()
        self.network.zero_grad()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
