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
    `pyramid` adds coarse features into finer ones, top down. With `layout_maps`, a last output holds that many logits
    for each cell of eight pixels, from a branch that sees much of the page. Each of `kinds` has all of a cell's
    channels to itself, so that objects of different kinds can lie on one another.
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
        layout_maps: int = 0,
        kinds: int = 1,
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
        self.heads = nn.ModuleDict({str(stride): _head(head_width, classes, kinds) for stride in strides})
        self.layout = _LayoutBranch(widths, head_width, layout_maps) if layout_maps else None

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        features, stages, levels = self.stem(images), {}, {}
        for stride, stage in zip(STAGE_STRIDES, self.stages, strict=True):
            features = stages[stride] = stage(features)
            if str(stride) in self.laterals:
                levels[stride] = self.laterals[str(stride)](features)
        extra = []
        if self.layout is not None:
            context, maps = self.layout(stages[8], stages[16], stages[32])
            levels[16], extra = levels[16] + context, [maps]
        if self.pyramid:
            for stride in sorted(levels, reverse=True)[1:]:
                levels[stride] = levels[stride] + functional.interpolate(levels[2 * stride], scale_factor=2.0)
        return (*(self.heads[str(stride)](levels[stride]) for stride in self.strides), *extra)


class _LayoutBranch(nn.Module):
    """Gives the layout maps, and a summary of the surroundings for the boxes' heads."""

    def __init__(self, widths: Sequence[int], head_width: int, maps: int) -> None:
        super().__init__()
        self.context = nn.Sequential(
            conv(widths[3], 64, kernel=1), Residual(64, dilations=(1, 2)), Residual(64, dilations=(3, 1))
        )
        self.from_16, self.at_16 = conv(widths[2], 64, kernel=1, relu=False), conv(64, 48)
        self.from_8, self.at_8 = conv(widths[1], 48, kernel=1, relu=False), conv(48, 32)
        self.predict, self.summary = nn.Conv2d(32, maps, 1), nn.Conv2d(48, head_width, 1, bias=False)
        nn.init.zeros_(self.summary.weight)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        middle = self.at_16(self.from_16(middle) + functional.interpolate(self.context(coarse), scale_factor=2.0))
        fine = self.at_8(self.from_8(fine) + functional.interpolate(middle, scale_factor=2.0))
        return self.summary(middle), self.predict(fine)


def _head(width: int, classes: int, kinds: int) -> nn.Sequential:
    predict = nn.Conv2d(width, (5 + classes) * kinds, 1)
    predict.bias = nn.Parameter(torch.tensor([_RARE_OBJECT_LOGIT, 0, 0, 1.5, 1.5, *[0] * classes] * kinds))
    return nn.Sequential(conv(width, width), predict)
