"""How alike crops of characters are, by the directions of their strokes. No model has a say, since it may be wrong."""

import cv2
import numpy as np

from inkmill.vision.arrays import Array, Pixels

CROP_SIZE = 40
_DIRECTIONS, _CELLS = 8, 6
LENGTH = _DIRECTIONS * _CELLS**2
_NEIGHBOURS = 0.25
_MAX_EXEMPLARS = 200
_MIN_GROUP_SIMILARITY = 0.58
_DAMPED = 40
"""So many of the strongest ways in which characters differ are weakened to the level of the next."""
_IN_CACHE = 16

_CENTRES = (np.arange(_CELLS) + 0.5) * (CROP_SIZE - 4) / _CELLS + 1.5
_POOLING = np.exp(-0.5 * ((np.arange(CROP_SIZE) - _CENTRES[:, None]) / 2.8) ** 2).astype(np.float32)


def describe(crops: Pixels) -> Array:
    """For each square crop of `CROP_SIZE`, `LENGTH` bytes: the edges in each direction around each point of a grid."""
    return np.concatenate([_described(crops[at : at + _IN_CACHE]) for at in range(0, len(crops), _IN_CACHE)])


def _described(crops: Pixels) -> Array:
    strip = crops.reshape(-1, CROP_SIZE)
    across, down = (cv2.Sobel(strip, cv2.CV_32F, dx, 1 - dx).reshape(crops.shape) for dx in (1, 0))
    down[:, [0, -1]] = 0  # There the filter reached into the next crop.
    # Each gradient is split between the nearest axis and the nearest diagonal.
    straight = np.abs(across) - np.abs(down)
    diagonal = np.sqrt(np.float32(2)) * np.minimum(np.abs(across), np.abs(down))
    right, below, flat, steep = across > 0, down > 0, np.maximum(straight, 0), np.maximum(-straight, 0)
    planes = [flat * right, flat * ~right, steep * below, steep * ~below]
    planes += [diagonal * (side & level) for side in (right, ~right) for level in (below, ~below)]
    pooled = np.sqrt(np.stack([_POOLING @ plane @ _POOLING.T for plane in planes], 1)).reshape(len(crops), LENGTH)
    return (pooled * (255 / pooled.max(1, keepdims=True).clip(1e-6))).astype(np.uint8)


class SimilarityModel:
    """What the characters of one volume have in common, learned from a sample. Similarity is judged by the rest."""

    def __init__(self, sample: Array) -> None:
        vectors = _unit(sample.astype(np.float32))
        self._mean = vectors.mean(0)
        spreads, axes = np.linalg.eigh((vectors - self._mean).T @ (vectors - self._mean) / len(vectors))
        self._whitening = axes / np.sqrt(spreads.clip(0) + max(spreads[-_DAMPED], 1e-4))

    def dissimilarity(self, descriptions: Array, trust: Array) -> Array:
        """From 0 to about 1: how little each crop resembles the most trusted others."""
        vectors = self._vectors(descriptions)
        # Among equals the choice is spread over the volume, whose blocks may have had several carvers.
        shuffled = np.random.default_rng(0).permutation(len(vectors))
        exemplars = shuffled[np.argsort(-trust[shuffled].round(1), kind="stable")][:_MAX_EXEMPLARS]
        similarity = vectors @ vectors[exemplars].T
        similarity[exemplars, np.arange(len(exemplars))] = -1
        nearest = max(1, int(_NEIGHBOURS * len(exemplars)))
        return 1 - np.partition(similarity, -nearest, 1)[:, -nearest:].mean(1)

    def groups(self, descriptions: Array) -> list[list[int]]:
        """Crops that seem to show one character, the largest group first and its most typical crop first."""
        vectors = self._vectors(descriptions)
        similarity = vectors @ vectors.T
        alike, free, found = similarity >= _MIN_GROUP_SIMILARITY, np.ones(len(vectors), bool), []
        np.fill_diagonal(alike, True)
        for leader in np.argsort(-alike.sum(1), kind="stable").tolist():
            if free[leader]:
                members = np.flatnonzero(alike[leader] & free)
                free[members] = False
                found.append(members[np.argsort(-similarity[leader, members], kind="stable")].tolist())
        return sorted(found, key=len, reverse=True)

    def _vectors(self, descriptions: Array) -> Array:
        return _unit((_unit(descriptions.astype(np.float32)) - self._mean) @ self._whitening)


def _unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-6)[:, None]
