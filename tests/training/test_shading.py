import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.errors import UsageError
from inkmill_training.synthesis.shading import ShadingAugmenter


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 999), st.floats(0, 300))
def test_factors_keep_their_limits_however_extreme_the_generator(seed, scale):
    torch.manual_seed(seed)
    augmenter = ShadingAugmenter("adversarial")
    augmenter.generator[-1].bias.data.normal_().mul_(scale)
    factors = augmenter.factors(torch.rand(4, 3, 40, 96))
    assert factors.shape == (4, 4, 3, 3)
    assert factors.min() >= 0.2
    assert factors.max() <= 0.8
    assert torch.allclose(factors.mean((2, 3)), torch.tensor(0.6), atol=0.005)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_generator_learns_to_raise_the_loss_and_further_without_limits(channels):
    def loss_after(kind):
        torch.manual_seed(0)
        augmenter, images = ShadingAugmenter(kind), torch.randn(32, channels, 24, 48)
        for _ in range(60):
            loss = (augmenter(images) - images).square().mean()
            if augmenter.learns:
                loss.backward()
            augmenter.update()
        return loss.item()

    assert 0 == loss_after("none") < loss_after("random") < loss_after("adversarial") < loss_after("unlimited")


def test_an_unknown_kind_is_refused():
    with pytest.raises(UsageError, match="adversarial"):
        ShadingAugmenter("strong")
