from pathlib import Path

import cv2
import pytest

import inkmill

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def leaves():
    """The sample pages as (grey image, true text)."""
    return [
        (
            cv2.imread(str(image), cv2.IMREAD_GRAYSCALE),
            (EXAMPLES / f"book-truth/{image.stem}.txt").read_text("utf-8").strip(),
        )
        for image in sorted(EXAMPLES.glob("book/*.jpg"))
    ]


@pytest.fixture
def read_image(tmp_path):
    def read(image, **options):
        cv2.imwrite(str(tmp_path / "page.png"), image)
        (page,) = inkmill.read(tmp_path / "page.png", **options)
        return page

    return read
