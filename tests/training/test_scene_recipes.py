import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.nets.models import Models
from inkmill.nets.torch_engine import TorchEngine
from inkmill.scene import detection
from inkmill.vision.boxes import corners
from inkmill_training.scene import detector
from inkmill_training.scene.dataset import Photo


@pytest.mark.parametrize("width", [48, 208])
def test_the_integer_engine_straightens_as_torch_does(width):
    x, y = np.meshgrid(np.arange(width), np.arange(40))
    stripes = np.sin(x / 2) * (np.abs(y - 20 - (x / width - 0.5) * 14) < 9)
    strips, network = np.tile(2 * stripes, (2, 3, 1, 1)).astype(np.float32), Models(device="cpu").network("scene-words")
    logits, controls = TorchEngine(network.path, "cpu")(strips)
    assert np.ptp(controls[0, 0]) > 0.2
    assert np.abs(network.of_any_width(strips) - logits).mean() < 0.4


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(12, 70), st.floats(80, 220), st.floats(-0.2, 0.2))
def test_a_ridge_decodes_to_the_line_that_made_it(height, length, slope):
    quad = corners(np.array([20, 100 - height / 2, 20 + length, 100 + height / 2]))
    quad[1:3, 1] += slope * length
    target = detector._targets(Photo(np.zeros((192, 256, 3), np.uint8), quad[None], np.zeros((0, 4))))
    (span,) = detection._spans(np.dstack([8 * target[..., 0] - 4, target[..., 1:6]]).transpose(2, 0, 1), 4)
    assert span[:3] == pytest.approx((20, 20 + length, 100 + slope * length / 2), abs=1.5)
    assert span.height == pytest.approx(height, rel=0.02)
