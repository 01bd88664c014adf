"""Losses that torch has no quick form of."""

from typing import Any

import torch
from torch import Tensor


class _WideCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor) -> Tensor:
        rows = torch.arange(len(labels), device=labels.device)
        with torch.autocast(logits.device.type, enabled=False):
            context.gradient = logits.softmax(1)
        right = context.gradient[rows, labels]
        context.gradient[rows, labels] = right - 1
        return -right.float().clamp(min=1e-20).log().mean()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, None]:
        return context.gradient.mul_(scale / len(context.gradient)), None


def wide_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross entropy in one buffer of the logits' own precision. With 16,000 classes the usual five cost more than
    the network does."""
    return _WideCrossEntropy.apply(logits, labels)
