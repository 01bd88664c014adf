"""The single-shot, multi-scale detector behind every pipeline's detect stage."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkmill.nets.layers import Residual, conv

STAGE_STRIDES = (4, 8, 16, 32)
_RARE_OBJECT_LOGIT = -3.0


class Detector(nn.Module):
    """Maps images, with sides that are multiples of 32, to one prediction map for each of `strides`.

    A cell's channels are: object logit, centre offset in box sizes (2), log of box size in cells (2), class logits.
    `pyramid` adds coarse features into finer ones, top down.
    """

    def __init__(
        self,
        classes: int = 1,
        channels: int = 1,
        widths: Sequence[int] = (32, 64, 96, 128),
        depths: Sequence[int] = (0, 1, 1, 1),
        head_width: int = 32,
        strides: Sequence[int] = (4, 16),
        pyramid: bool = True,
    ) -> None:
        super().__init__()
        self.strides, self.pyramid = tuple(strides), pyramid
        self.stem = conv(channels, 16, kernel=5, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv(inputs, width, stride=2), *(Residual(width) for _ in range(depth)))
            for inputs, width, depth in zip((16, *widths), widths, depths, strict=False)
        )
        self.laterals = nn.ModuleDict(
            {
                str(stride): conv(width, head_width, kernel=1, relu=False)
                for stride, width in zip(STAGE_STRIDES, widths, strict=True)
                if stride in strides or (pyramid and stride > min(strides))
            }
        )
        self.heads = nn.ModuleDict({str(stride): _head(head_width, classes) for stride in strides})

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        features, levels = self.stem(images), {}
        for stride, stage in zip(STAGE_STRIDES, self.stages, strict=True):
            features = stage(features)
            if str(stride) in self.laterals:
                levels[stride] = self.laterals[str(stride)](features)
        if self.pyramid:
            for stride in sorted(levels, reverse=True)[1:]:
                levels[stride] = levels[stride] + functional.interpolate(levels[2 * stride], scale_factor=2.0)
        return tuple(self.heads[str(stride)](levels[stride]) for stride in self.strides)


def _head(width: int, classes: int) -> nn.Sequential:
    predict = nn.Conv2d(width, 5 + classes, 1)
    predict.bias = nn.Parameter(torch.tensor([_RARE_OBJECT_LOGIT, 0, 0, 1.5, 1.5, *[0] * classes]))
    return nn.Sequential(conv(width, width), predict)
