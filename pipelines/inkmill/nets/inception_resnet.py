"""The character classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from inkmill.nets.layers import conv


class InceptionResidual(nn.Module):
    """Branches that see 1, 3 and 5 pixels, joined and added to the input.

    The 5-pixel branch builds on the 3-pixel one, which saves a convolution. Either half of the design can be
    switched off, for the ablation.
    """

    def __init__(self, width: int, inception: bool, residual: bool) -> None:
        super().__init__()
        self.inception, self.residual = inception, residual
        self.near, self.far = conv(width, width // 2), conv(width // 2, width // 2)
        if inception:
            self.point = conv(width, width // 4, kernel=1)
        self.join = conv(width + width // 4 if inception else width // 2, width, kernel=1, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        near = self.near(features)
        far = self.far(near)
        joined = self.join(torch.cat([self.point(features), near, far], 1) if self.inception else far)
        return (features + joined if self.residual else joined).relu()


class InceptionResNet(nn.Module):
    """Maps square grey crops of `size` pixels to one logit for each class."""

    def __init__(
        self,
        classes: int,
        size: int = 40,
        widths: Sequence[int] = (64, 128, 256),
        depths: Sequence[int] = (1, 2, 1),
        embedding: int = 192,
        inception: bool = True,
        residual: bool = True,
    ) -> None:
        super().__init__()
        layers: list[nn.Module] = [conv(1, 32, kernel=5, stride=2)]
        side = -(-size // 2)
        for inputs, width, depth in zip((32, *widths), widths, depths, strict=False):
            layers += [conv(inputs, width, stride=2)]
            layers += [InceptionResidual(width, inception, residual) for _ in range(depth)]
            side = -(-side // 2)
        # Position tells characters apart, so the last map is read whole and not pooled.
        layers += [nn.Conv2d(widths[-1], embedding, side, bias=False), nn.BatchNorm2d(embedding)]
        self.features = nn.Sequential(*layers)
        self.classifier = nn.Linear(embedding, classes)

    def forward(self, crops: Tensor) -> Tensor:
        return self.classifier(self.features(crops).flatten(1))
