import json

import pytest
from torch import nn
from torch.nn import functional

from inkmill.errors import UsageError
from inkmill.nets.models import Models
from inkmill.nets.torch_engine import load_module
from inkmill.nets.weights import read_description
from inkmill_training import recipes
from inkmill_training.tracing import _describe, _graph, check_layers
from tests.training.test_loop import Squares


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.conv, self.norm = function, nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4)

    def forward(self, images):
        return self.function(self, images)


def shortcut_around_the_norm(network, images):
    features = network.conv(images)
    return features + network.norm(features)


@pytest.mark.parametrize(
    ("layer", "named"),
    [
        (nn.Conv2d(4, 4, 3, groups=4), "groups=4"),
        (nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"), "reflect"),
        (nn.Conv2d(4, 4, 3, padding="same"), "same"),
        (nn.MaxPool2d(2, ceil_mode=True), "ceil_mode=True"),
        (nn.GELU(), "GELU"),
        (nn.AdaptiveAvgPool2d(1), "AdaptiveAvgPool2d"),
        (nn.LSTM(4, 4), "LSTM"),
        (Calling(lambda _, x: functional.interpolate(x, scale_factor=2, mode="bilinear")), "interpolate"),
        (Calling(lambda _, x: x.mean()), "mean"),
        (Calling(lambda _, x: x * 2), "mul"),
        (Calling(lambda _, x: x if x.sum() else -x), "branch"),
        (Calling(shortcut_around_the_norm), "BatchNorm2d"),
    ],
)
def test_a_layer_that_the_cpu_engine_lacks_is_named(layer, named):
    with pytest.raises(UsageError, match=named):
        check_layers(nn.Sequential(layer))


def test_an_unsupported_layer_is_refused_before_the_first_step(tmp_path, monkeypatch):
    recipe = Squares()
    recipe.network = nn.Sequential(nn.Hardswish(), recipe.network)
    monkeypatch.setattr(recipes, "build_recipe", lambda *_: recipe)
    with pytest.raises(UsageError, match="Hardswish"):
        recipes.train_model("characters", recipes.TrainingOptions(tmp_path, tmp_path, tmp_path, steps=1))
    assert recipe.steps == 0


# Those that NumPy runs have no graph.
@pytest.mark.parametrize("name", [name for name in recipes.MODELS if name not in ("links", "recuts", "cloze")])
def test_each_bundled_network_is_described_as_its_file_has_it(name):
    path = Models().path(name)
    operations = {operation["name"]: operation for operation in _describe(_graph(load_module(path))).values()}
    stored = [{key: node[key] for key in node.keys() - {"range"}} for node in read_description(path).graph]
    assert json.loads(json.dumps(list(operations.values()))) == stored
