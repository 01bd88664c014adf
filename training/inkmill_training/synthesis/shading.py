"""Shading in training: a generator relights each cell of a 3 x 3 grid, and learns to raise the network's loss."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkmill.errors import UsageError

KINDS = ("none", "random", "adversarial", "unlimited")
_GRID = 3
_MIN_FACTOR, _MEAN_FACTOR, _MAX_FACTOR = 0.2, 0.6, 0.8
_THUMBNAIL_SHAPE = (12, 24)
_LEARNING_RATE = 2e-3
_LUMA = (0.3, 0.59, 0.11)


class ShadingAugmenter(nn.Module):
    """Shades every other image of a batch, so that the network also keeps seeing images as they come.

    A cell has four factors: brightness, contrast, saturation and hue. At 0.6 a factor changes nothing. `random` draws
    them, `adversarial` adds the generator's choice, and `unlimited` lets that range from 0 to 1 with any mean.
    """

    def __init__(self, kind: str) -> None:
        super().__init__()
        if kind not in KINDS:
            raise UsageError(f"The shading is one of {', '.join(KINDS)}, not {kind!r}.")
        self.kind, self.learns = kind, kind in ("adversarial", "unlimited")
        if self.learns:
            self.generator = nn.Sequential(
                *(nn.Conv2d(1, 16, 3, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, 1), nn.ReLU()),
                *(nn.Flatten(), nn.Linear(2 * math.prod(_THUMBNAIL_SHAPE), 4 * _GRID**2)),
            )
            self.optimiser = torch.optim.Adam(self.generator.parameters(), _LEARNING_RATE, maximize=True)

    def forward(self, images: Tensor) -> Tensor:
        if self.kind == "none":
            return images
        chosen, shaded = images[::2].float(), images.float().clone()
        darkest, lightest = chosen.amin((1, 2, 3), keepdim=True), chosen.amax((1, 2, 3), keepdim=True)
        # Inputs come normalised in different ways. This gives them a range with room to brighten.
        tones = 0.15 + 0.7 * (chosen - darkest) / (lightest - darkest + 1e-6)
        relit = _relit(tones, self.factors(tones))
        shaded[::2] = _standardised(relit) * _deviation(chosen) + chosen.mean((2, 3), keepdim=True)
        return shaded

    def factors(self, tones: Tensor) -> Tensor:
        """n x 4 x 3 x 3."""
        logits = torch.randn(len(tones), 4, _GRID**2, device=tones.device)
        if self.learns:
            thumbnail = functional.adaptive_avg_pool2d(tones.mean(1, keepdim=True), _THUMBNAIL_SHAPE) - 0.5
            logits = logits + self.generator(thumbnail).view_as(logits)
        return (logits.sigmoid() if self.kind == "unlimited" else _limited(logits)).unflatten(2, (_GRID, _GRID))

    def update(self) -> None:
        """After the backward pass, climb the gradient that the network descends."""
        if self.learns:
            self.optimiser.step()
            self.optimiser.zero_grad()


def _limited(logits: Tensor) -> Tensor:
    """Within the limits, and shifted by Newton's method until the cells have the target mean."""
    target = (_MEAN_FACTOR - _MIN_FACTOR) / (_MAX_FACTOR - _MIN_FACTOR)
    logits = 4 * torch.tanh((logits - logits.mean(2, keepdim=True)) / 4)
    for _ in range(6):
        fractions = logits.sigmoid()
        step = (target - fractions.mean(2, keepdim=True)) / (fractions * (1 - fractions)).mean(2, keepdim=True)
        logits = logits + step.clamp(-1, 1)
    return _MIN_FACTOR + (_MAX_FACTOR - _MIN_FACTOR) * logits.sigmoid()


def _relit(tones: Tensor, factors: Tensor) -> Tensor:
    size = tones.shape[2:]
    brightness, contrast, saturation, hue = (factors / _MEAN_FACTOR).split(1, 1)

    def upsample(cells: Tensor) -> Tensor:
        return functional.interpolate(cells, size)

    if tones.shape[1] == 3:
        grey = (tones * tones.new_tensor(_LUMA).view(3, 1, 1)).sum(1, keepdim=True)
        # A rotation about the grey axis, as a mix of the colour and the same colour a quarter turn on.
        rotated, angle = (tones.roll(1, 1) - tones.roll(-1, 1)) / math.sqrt(3), (hue - 1) * math.pi / 2
        tones = (
            grey + (tones - grey) * upsample(saturation * angle.cos()) + rotated * upsample(saturation * angle.sin())
        )
    cell_means = functional.adaptive_avg_pool2d(tones.mean(1, keepdim=True), _GRID)
    return (tones * upsample(brightness * contrast) + upsample(brightness * (1 - contrast) * cell_means)).clamp(0, 1)


def _deviation(images: Tensor) -> Tensor:
    return ((images - images.mean((2, 3), keepdim=True)).square().mean((1, 2, 3), keepdim=True) + 1e-4).sqrt()


def _standardised(images: Tensor) -> Tensor:
    return (images - images.mean((2, 3), keepdim=True)) / _deviation(images)
