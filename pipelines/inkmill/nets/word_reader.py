"""The readers of Latin text: a convolutional and a sequence network, after a spatial transformer for photographs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from inkmill.nets.layers import Residual, conv

_STRAIGHT_HEIGHT = 24


class WordReader(nn.Module):
    """Maps colour strips, 40 high and a multiple of 16 wide, to CTC logits for every fourth column, and to the controls
    by which they were straightened.
    """

    def __init__(self, classes: int, width: int = 64, sequence_width: int = 192) -> None:
        super().__init__()
        controls = nn.Conv2d(64, 3, 1)
        nn.init.zeros_(controls.weight)
        self.locator = nn.Sequential(
            conv(3, 16, stride=2),
            conv(16, 32, stride=2),
            conv(32, 32, stride=2),
            _along(32, 64, rows=5, stride=2),
            _Sequence(64, 2),
            controls,
        )
        self.straighten = Straighten(_STRAIGHT_HEIGHT)
        stem = [conv(3, 32, kernel=5, stride=2), conv(32, 32), conv(32, width, stride=2), Residual(width)]
        self.features, self.sequence, self.head = _layers(stem, _STRAIGHT_HEIGHT, width, sequence_width, classes)

    def forward(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        controls = self.locator(strips)
        return self.head(self.sequence(self.features(self.straighten(strips, controls)))), controls


class LineReader(nn.Module):
    """The same for grey strips of print, which are level already and need a third of the work."""

    def __init__(self, classes: int, height: int, width: int = 32, sequence_width: int = 160) -> None:
        super().__init__()
        stem: list[nn.Module] = [conv(1, 16, kernel=5, stride=2), conv(16, width, stride=2)]
        self.features, self.sequence, self.head = _layers(stem, height, width, sequence_width, classes)

    def forward(self, strips: Tensor) -> Tensor:
        return self.head(self.sequence(self.features(strips)))


def _layers(
    stem: Sequence[nn.Module], height: int, width: int, sequence_width: int, classes: int
) -> tuple[nn.Module, nn.Module, nn.Module]:
    """The features, the sequence network and the head. `stem` leaves a quarter of the rows and columns."""
    features = nn.Sequential(
        *stem,
        Residual(width),
        nn.Conv2d(width, 2 * width, 3, (2, 1), 1, bias=False),
        nn.BatchNorm2d(2 * width),
        nn.ReLU(inplace=True),
        Residual(2 * width),
        _along(2 * width, sequence_width, rows=height // 8, columns=1),
    )
    sequence = nn.Sequential(*(_Sequence(sequence_width, dilation) for dilation in (1, 2, 4)))
    return features, sequence, nn.Conv2d(sequence_width, classes, 1)


class Straighten(nn.Module):
    """Resamples a strip along its text, which may be tilted, slanted, bent or seen in perspective.

    At each of a few columns the controls give, in half heights of the strip: how far the text's middle lies below the
    strip's, by how much its half height exceeds one, and how far its foot lies to the right of its middle.
    """

    def __init__(self, height: int) -> None:
        super().__init__()
        self.height = height

    def forward(self, strips: Tensor, controls: Tensor) -> Tensor:
        rows, columns = strips.shape[2:]
        smooth = functional.interpolate(controls.float(), (1, columns), mode="bilinear")
        middle, growth, slant = smooth.unbind(1)
        across, down = ((torch.arange(n, device=strips.device) + 0.5) * 2 / n - 1 for n in (columns, self.height))
        grid = torch.stack([across + slant * down[:, None] * rows / columns, middle + (1 + growth) * down[:, None]], 3)
        return functional.grid_sample(strips.float(), grid, padding_mode="border", align_corners=False).to(strips.dtype)


class _Sequence(nn.Module):
    """A residual pair of convolutions along the line, which lets each column see its neighbours `dilation` away."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_along(width, width, dilation=dilation), _along(width, width)[:2])

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.body(features)).relu()


def _along(
    inputs: int, outputs: int, rows: int = 1, columns: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """A convolution over all `rows` of its input, which leaves one."""
    padding = (0, dilation * (columns // 2))
    convolution = nn.Conv2d(inputs, outputs, (rows, columns), (1, stride), padding, (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
