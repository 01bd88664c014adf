"""The detector of places to sign, which sees a page and the kinds of its words."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from inkmill.nets.detector import STAGE_STRIDES, Detector
from inkmill.nets.layers import Residual

_STRIDE = 8


class PlaceDetector(Detector):
    """The input's second channel is a grid whose cells hold one flag in each pixel.

    After the channels of a `Detector` comes one more: the logit that the cell lies inside a place.
    Each pair of `dilations` adds a block that sees further, as a label may stand far from the middle of its rule.
    """

    def __init__(
        self, classes: int, widths: list[int], head_width: int, dilations: Sequence[tuple[int, int]] = (), **shape: Any
    ) -> None:
        super().__init__(classes + 1, 2, widths, head_width=head_width, strides=(_STRIDE,), **shape)
        self.words = nn.Conv2d(2, widths[1], _STRIDE, _STRIDE)
        self.wide_context = nn.Sequential(*(Residual(head_width, pair) for pair in dilations))
        self.context = Residual(head_width)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        features, levels = self.stem(images), []
        for stride, stage in zip(STAGE_STRIDES, self.stages, strict=True):
            for index, layer in enumerate(stage.children()):
                features = layer(features)
                if stride == _STRIDE and index == 0:
                    features = features + self.words(images)
            if stride >= _STRIDE:
                levels.append(self.laterals[str(stride)](features))
        fine, middle, coarse = levels
        merged = self.wide_context(middle + functional.interpolate(coarse, scale_factor=2.0))
        merged = fine + functional.interpolate(merged, scale_factor=2.0)
        return (self.heads[str(_STRIDE)](self.context(merged)),)
