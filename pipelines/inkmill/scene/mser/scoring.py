"""How surely Tesseract takes each candidate for a letter. It is shown many to a call."""

import cv2
import numpy as np

from inkmill import tesseract
from inkmill.scene.mser.candidates import MASK_SIDE, Candidates
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import sizes

_GAP, _MARGIN = 9, 6
_A_ROW = 60
# Tesseract gives even a blot a confidence near this.
_BASELINE = 0.9


def tesseract_scores(candidates: Candidates, language: str) -> Array:
    """From 0 to 1. The candidates stand in rows, as the letters of a line would."""
    extents = sizes(candidates.boxes)
    widths = (MASK_SIDE * extents[:, 0] / extents[:, 1]).round().clip(2).astype(int)
    scores = np.zeros(len(widths))
    for first in range(0, len(widths), _A_ROW):
        row = slice(first, first + _A_ROW)
        ends = np.cumsum(widths[row] + _GAP)
        sheet = np.full((MASK_SIDE + 2 * _MARGIN, ends[-1] + _GAP), 255, np.uint8)
        for mask, width, end in zip(candidates.masks[row], widths[row].tolist(), ends.tolist(), strict=True):
            sheet[_MARGIN:-_MARGIN, end - width : end] = 255 - cv2.resize(mask, (width, MASK_SIDE))
        for letter in tesseract.read_letters(sheet, language):
            index = first + min(
                int(np.searchsorted(ends + _GAP / 2, (letter.box[0] + letter.box[2]) / 2)), len(ends) - 1
            )
            if letter.text.isalnum():
                scores[index] = max(scores[index], (letter.confidence - _BASELINE) / (1 - _BASELINE))
    return scores
