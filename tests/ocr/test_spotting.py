import numpy as np
import pytest
import torch
from torch.nn import functional

from inkmill.ocr.spotting import losses_a_letter

ALPHABET = "\0 abcAB"


@pytest.mark.parametrize("seed", range(5))
def test_the_losses_are_torchs_with_cases_and_the_space_merged(seed):
    logits = np.random.default_rng(seed).normal(0, 3, (len(ALPHABET), 12)).astype(np.float32)
    blank, space, a, b, c, upper_a, upper_b = torch.tensor(logits).softmax(0)
    merged = torch.stack([blank + space, a + upper_a, b + upper_b, c], 1).log()
    expected = [
        functional.ctc_loss(merged, torch.tensor(labels), (12,), (len(labels),)).item()
        for labels in ([1, 2, 2, 1], [3], [1, 2, 3])
    ]
    assert losses_a_letter(logits, ALPHABET, ("abba", "c", "A bc")) == pytest.approx(expected, rel=1e-4)


def test_a_word_that_is_longer_than_the_frames_fits_badly():
    assert losses_a_letter(np.zeros((len(ALPHABET), 2), np.float32), ALPHABET, ("abc",))[0] > 100
