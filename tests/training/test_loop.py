import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inkmill.nets.detection import decode_maps, suppress
from inkmill.nets.detector import Detector
from inkmill.nets.models import Models
from inkmill.vision.boxes import overlaps
from inkmill_training.detection import AnnotatedImage, detection_batch, detection_loss, match_count
from inkmill_training.loop import Budget, Recipe, export, train


def squares(rng):
    corners = np.array([(4, 4), (36, 36)]) + rng.integers(0, 8, (2, 2))
    boxes, image = np.hstack([corners, corners + rng.integers(12, 20, (2, 1))]), np.full((64, 64), 220, np.uint8)
    for x0, y0, x1, y1 in boxes:
        image[y0:y1, x0:x1] = 30
    return AnnotatedImage(image, boxes.astype(float), np.zeros(2))


class Squares(Recipe):
    learning_rate = 1e-2

    def __init__(self):
        torch.manual_seed(0)
        self.arguments = {"widths": (16, 16, 16, 16), "depths": (0, 0, 0, 0), "head_width": 16}
        self.network, self.steps = Detector(**self.arguments), 0

    def batches(self, rng):
        while True:
            yield detection_batch([squares(rng) for _ in range(4)], self.network.strides)

    def loss(self, batch):
        self.steps += 1
        return detection_loss(self.network(batch[0]), batch[1:])

    def validate(self):
        return {}


def test_a_detector_learns_and_runs_from_its_weight_file(tmp_path):
    recipe = Squares()
    train(recipe, Budget(steps=120), tmp_path / "squares.pt")
    export(recipe, tmp_path / "squares.safetensors", "Finds squares.", {})
    sample = squares(np.random.default_rng(99))
    found = suppress(Models(tmp_path).network("squares").detect(sample.image, 0.4), 0.5)
    assert match_count(found.boxes, sample.boxes) == len(found) == 2


def test_training_is_seeded_and_resumes(tmp_path):
    first, second, resumed = Squares(), Squares(), Squares()
    train(first, Budget(steps=3), tmp_path / "first.pt")
    train(second, Budget(steps=3), tmp_path / "second.pt")
    assert all(map(torch.equal, first.network.parameters(), second.network.parameters()))
    assert train(resumed, Budget(steps=5), tmp_path / "first.pt")["steps"] == 5
    assert resumed.steps == 2


def test_a_time_budget_ends_training(tmp_path):
    assert train(Squares(), Budget(minutes=0.001, steps=10**6), tmp_path / "squares.pt")["steps"] < 10**6


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(0, 60), st.floats(0, 60), st.floats(8, 180), st.floats(0.4, 1))
def test_targets_decode_to_the_box_that_made_them(x, y, width, aspect):
    box = np.array([[x, y, x + width, y + width * aspect]])
    _, *targets = detection_batch([AnnotatedImage(np.zeros((256, 256), np.uint8), box, np.zeros(1))], (4, 16))
    maps = [np.dstack([8 * target[0, ..., 0] - 4, target[0, ..., 1:6]]).transpose(2, 0, 1) for target in targets]
    found = suppress(decode_maps(maps, (4, 16), 0.5), 0.5)
    assert len(found) == 1 and overlaps(found.boxes, box).item() > 0.99


def test_a_recipe_that_mines_draws_batches_beside_its_network(tmp_path):
    class Mining(Squares):
        mines_hard_negatives = True

        def batches(self, rng):
            for batch in super().batches(rng):
                steps_seen.append(self.steps)
                yield batch

    steps_seen = []
    train(Mining(), Budget(steps=2), tmp_path / "mining.pt", loaders=2)
    assert steps_seen == [0, 1, 2]
