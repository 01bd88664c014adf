"""Laying a sample on a page, through shift, scale, skew and perspective."""

from dataclasses import dataclass

import cv2
import numpy as np

from inkmill.forms.matching.normalise import Features
from inkmill.vision.arrays import Array
from inkmill.vision.boxes import corners, shifting, transform_points

_MAX_HAMMING_DISTANCE = 56
_MAX_PAIRS, _GLANCE_STEP = 15_000, 97
_MIN_MATCHES = 8
_LOOSE, _TIGHT = 14.0, 3.0
_CELL = 60


@dataclass(frozen=True)
class Alignment:
    transform: Array
    """From the sample's frame to the page's."""
    agreeing: Array
    """The sample's points that the transform lays on their match."""
    in_column: Array
    """Those that it lays straight above or below their match, too: the parts of a receipt move with its length."""
    errors: Array
    """By how much it misses each of these, in the sample's frame."""

    def near(self, box: Array) -> list[Array]:
        """The transform corrected for the paper's stretch about `box`, after one for print that seems to have moved."""
        apart = np.maximum(np.maximum(box[:2] - self.in_column, self.in_column - box[2:]), 0) * (0.3, 1)
        distances, drops = np.hypot(*apart.T), self.errors[:, 1]
        nearest = np.argsort(distances)[:120]
        distances, drops = distances[nearest], drops[nearest]
        weights = np.where(np.abs(drops) < _TIGHT, 1.5, 1) / (1 + (distances / 30) ** 2)
        alike = np.abs(drops[:, None] - drops) < _TIGHT
        # One or two matches agree by chance.
        support = np.where(alike.sum(1) >= 5, alike @ weights, 0)
        groups = [np.abs(drops) < 2 * _TIGHT]
        if support.any() and not groups[0][support.argmax()]:
            groups.insert(0, alike[support.argmax()])
        shifts = [np.median(self.errors[nearest[group][:15]], 0) if group.any() else 0 for group in groups]
        return [self.transform @ shifting(shift) for shift in shifts]


class FeatureMatches:
    """The pairs of like features on a sample and a page."""

    def __init__(self, sample: Features, page: Features) -> None:
        self.sample = sample
        similarity = _signs(sample.codes) @ _signs(page.codes).T
        # Print repeats itself, so the threshold rises until few enough pairs are left.
        glance = np.sort(similarity.ravel()[::_GLANCE_STEP])[-_MAX_PAIRS // _GLANCE_STEP :]
        least = max(256 - 2 * _MAX_HAMMING_DISTANCE, glance[0] if len(glance) else 0)
        rows, columns = np.divmod(np.flatnonzero(similarity >= least), max(len(page.codes), 1))
        order = np.argsort(-similarity[rows, columns].astype(np.int16), kind="stable")
        self._rows, self._columns = rows[order], columns[order]
        self._sources, self._targets = sample.points[self._rows], page.points[self._columns]

    def align(self, part: Array | None = None) -> Alignment | None:
        """The alignment of the whole sample, or of the box `part` alone."""
        usable = np.ones(len(self._rows), bool) if part is None else inside(self._sources, part)
        best = self._one_to_one(usable)[:400]
        if len(best) < _MIN_MATCHES:
            return None
        similarity, _ = cv2.estimateAffinePartial2D(
            self._sources[best], self._targets[best], None, cv2.RANSAC, _LOOSE / 2
        )
        transform = np.vstack([similarity, [0, 0, 1]]) if similarity is not None else None
        if transform is None or not self._plausible(transform):
            return None
        for reach in (3 * _LOOSE, _LOOSE) if part is None else (_LOOSE,):
            transform = self._refit(transform, self._within(transform, reach, usable), perspective=part is None)
        close = self._within(transform, 2 * _TIGHT, usable)
        if len(close) < _MIN_MATCHES:
            return None
        errors = transform_points(self._targets, np.linalg.inv(transform)) - self._sources
        in_column = self._one_to_one(usable & (np.abs(errors[:, 0]) < 2 * _TIGHT))
        return Alignment(transform, self._sources[close], self._sources[in_column], errors[in_column])

    def coverage(self, alignment: Alignment, without: Array | None) -> float:
        """The share of the sample's printed area, outside the box `without`, where the page agrees with it."""

        def cells(points: Array) -> int:
            points = points if without is None else points[~inside(points, without)]
            return int((np.unique((points // _CELL) @ (1, 1 << 16), return_counts=True)[1] >= 2).sum())

        return cells(alignment.agreeing) / max(cells(self.sample.points), 1)

    def _one_to_one(self, usable: Array) -> Array:
        chosen = np.flatnonzero(usable)
        for side in (self._rows, self._columns):
            chosen = chosen[np.sort(np.unique(side[chosen], return_index=True)[1])]
        return chosen

    def _within(self, transform: Array, reach: float, usable: Array) -> Array:
        return self._one_to_one(
            usable & (np.hypot(*(transform_points(self._sources, transform) - self._targets).T) < reach)
        )

    def _refit(self, transform: Array, chosen: Array, perspective: bool) -> Array:
        """The simplest model that explains the matches: a freer one must explain clearly more."""
        if len(chosen) < _MIN_MATCHES:
            return transform
        pairs = self._sources[chosen], self._targets[chosen]
        fits = [
            cv2.estimateAffinePartial2D(*pairs, None, cv2.RANSAC, _TIGHT, 300),
            cv2.estimateAffine2D(*pairs, None, cv2.RANSAC, _TIGHT, 300),
            *([cv2.findHomography(*pairs, cv2.RANSAC, _TIGHT, maxIters=300)] if perspective else []),
        ]
        needed = 0.0
        for matrix, inliers in fits:
            if matrix is not None and inliers.sum() > needed:
                fitted = np.vstack([matrix, [0, 0, 1]])[:3]
                if self._plausible(fitted):
                    transform, needed = fitted, inliers.sum() * 1.08 + 4
        return transform

    def _plausible(self, transform: Array) -> bool:
        """Whether the sample's outline keeps roughly its size and stays upright."""
        outline = corners(np.concatenate([self.sample.points.min(0), self.sample.points.max(0) + 1]))
        before, after = (np.roll(points, 1, 0) - points for points in (outline, transform_points(outline, transform)))
        change = (after @ (1, 1j)) / (before @ (1, 1j))
        return bool((np.abs(np.log(np.abs(change) + 1e-9)) < 1).all() and (np.abs(np.angle(change)) < 0.5).all())


def inside(points: Array, box: Array) -> Array:
    return np.asarray(((points >= box[:2]) & (points <= box[2:])).all(-1))


def _signs(codes: Array) -> Array:
    return np.unpackbits(codes, 1).astype(np.float32) * 2 - 1
