"""ImageNet weights for the signature classifier, whose three stages are the first three of a ResNet18."""

import re

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from inkmill.nets.attention_resnet import AttentionResNet

WIDTHS = (64, 128, 256)
TERMS = {"imagenet": "the first weights: timm/resnet18.a1_in1k by Ross Wightman, Apache-2.0, trained on ImageNet"}
_REPOSITORY = "timm/resnet18.a1_in1k"
_PARTS = {"conv1": "body.0.0", "bn1": "body.0.1", "conv2": "body.1.0", "bn2": "body.1.1", "downsample": "shortcut"}


def start_from_imagenet(network: AttentionResNet) -> None:
    theirs = load_file(hf_hub_download(_REPOSITORY, "model.safetensors"))
    # Grey is red, green and blue alike, and the classifier's ink is positive where theirs is negative.
    ours = {"stem.0.0.weight": -theirs["conv1.weight"].sum(1, keepdim=True)}
    for name, values in theirs.items():
        if name.startswith("bn1."):
            ours[name.replace("bn1", "stem.0.1")] = values
        elif found := re.fullmatch(r"layer([123])\.(\d)\.(\w+)\.(.+)", name):
            stage, block, part, rest = found.groups()
            ours[f"stages.{int(stage) - 1}.{block}.{_PARTS[part]}.{rest}"] = values
    network.load_state_dict(network.state_dict() | ours)
    # Edges and strokes are the same in any picture, and a step without their gradients takes a third less time.
    for layers in (network.stem, network.stages[0]):
        layers.requires_grad_(False)
