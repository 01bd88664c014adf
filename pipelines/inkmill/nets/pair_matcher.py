"""A Siamese network that tells a worn copy of a mark from a different mark."""

import torch
from torch import Tensor, nn

from inkmill.nets.layers import Residual, conv


class PairMatcher(nn.Module):
    """Maps two aligned square pictures, one above the other, to the logit that they show the same mark."""

    def __init__(self, side: int = 64, width: int = 32) -> None:
        super().__init__()
        self.describe = nn.Sequential(conv(1, 16, kernel=5, stride=2), conv(16, width, stride=2), Residual(width))
        # The dilation pairs each place in the upper picture with the same place in the lower.
        self.pair = nn.Conv2d(width, 3 * width, (2, 1), dilation=(side // 4, 1))
        differences_and_mean = torch.tensor([[1, -1], [-1, 1], [0.5, 0.5]])
        start = torch.einsum("gs,oi->gois", differences_and_mean, torch.eye(width))
        self.pair.weight = nn.Parameter(start.reshape(self.pair.weight.shape) / 2)
        self.compare = nn.Sequential(
            nn.ReLU(), conv(3 * width, 2 * width, stride=2), Residual(2 * width), conv(2 * width, 3 * width, stride=2)
        )
        # The maximum lets one changed digit outweigh an otherwise equal logo.
        self.worst = nn.MaxPool2d(side // 16)
        self.decide = nn.Linear(6 * width, 1)

    def forward(self, pairs: Tensor) -> Tensor:
        places = self.compare(self.pair(self.describe(pairs)))
        return self.decide(torch.cat([places.flatten(2).mean(2), self.worst(places).flatten(1)], 1))
