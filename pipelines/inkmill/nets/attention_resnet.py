"""The slim ResNet18 with spatial attention that tells whether a crop holds a signature."""

from collections.abc import Sequence

from torch import Tensor, nn

from inkmill.nets.layers import Residual, conv


class AttentionResNet(nn.Module):
    """Maps grey crops to a logit each, and to the logits of the attention that each position received.

    The last stage keeps its input's resolution, so a crop of 128 x 128 is weighed at 8 x 8 positions.
    Without `attention` every position has the same weight, and the map is what each says for a signature.
    """

    def __init__(self, widths: Sequence[int] = (32, 64, 128, 256), attention: bool = True) -> None:
        super().__init__()
        self.stem = nn.Sequential(conv(1, widths[0], kernel=7, stride=2), nn.MaxPool2d(3, 2, 1))
        self.stages = nn.Sequential(
            *(
                nn.Sequential(
                    _Projected(inputs, width, stride) if inputs != width else Residual(width), Residual(width)
                )
                for inputs, width, stride in zip((widths[0], *widths), widths, (1, 2, 2, 1), strict=False)
            )
        )
        self.attention = nn.Conv2d(widths[-1], 1, 1) if attention else None
        self.head = nn.Linear(widths[-1], 1) if attention else nn.Conv2d(widths[-1], 1, 1)

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        features = self.stages(self.stem(crops))
        if self.attention is None:
            votes = self.head(features)
            return votes.flatten(2).mean(2), votes
        scores = self.attention(features)
        weighted = features.flatten(2) * scores.flatten(2).softmax(2)
        return self.head(weighted.sum(2)), scores


class _Projected(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(conv(inputs, width, stride=stride), conv(width, width, relu=False))
        self.shortcut = conv(inputs, width, kernel=1, stride=stride, relu=False)

    def forward(self, features: Tensor) -> Tensor:
        return (self.shortcut(features) + self.body(features)).relu()
