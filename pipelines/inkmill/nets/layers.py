"""Building blocks that the networks share."""

from torch import Tensor, nn


def conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, relu: bool = True, dilation: int = 1
) -> nn.Sequential:
    """Convolution and batch norm, with a ReLU unless a residual sum comes first."""
    layers = [
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation, bias=False),
        nn.BatchNorm2d(outputs),
    ]
    return nn.Sequential(*layers, *([nn.ReLU(inplace=True)] if relu else []))


class Residual(nn.Module):
    def __init__(self, width: int, dilations: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv(width, width, dilation=dilations[0]), conv(width, width, relu=False, dilation=dilations[1])
        )

    def forward(self, features: Tensor) -> Tensor:
        return (features + self.body(features)).relu()
