"""The enrolled samples, indexed so that a page is compared with a few of them however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inkmill.forms.enrolment.form_file import Form, Sample
from inkmill.forms.enrolment.sample_features import SampleFeatures, features_of
from inkmill.forms.matching.alignment import inside
from inkmill.forms.matching.normalise import Features
from inkmill.nets.models import Models
from inkmill.vision.arrays import Array

_MARK_FEATURES, _LAYOUT_FEATURES = 200, 300
_HASHES = 16
_MAX_SHARERS = 24
_SCALES = (0.8, 0.9, 1.0, 1.11, 1.25)
_SHIFT_STEP, _SHIFT_BINS = 36, 16


@dataclass(frozen=True, eq=False)
class EnrolledSample:
    form: Form
    sample: Sample
    features: SampleFeatures


class SimilarLogo(NamedTuple):
    entry: EnrolledSample
    box: Array
    """In the entry's frame."""
    key: int
    similarity: float


class FormLibrary:
    def __init__(self, forms: Sequence[Form], models: Models) -> None:
        self.entries = [
            EnrolledSample(form, sample, features_of(sample, models)) for form in forms for sample in form.samples
        ]
        self._by_form: dict[str, list[EnrolledSample]] = {}
        for entry in self.entries:
            self._by_form.setdefault(entry.form.name, []).append(entry)
        all_features = [entry.features for entry in self.entries]
        self._keys = np.concatenate([features.keys for features in all_features])
        self._key_boxes = np.concatenate([features.key_boxes for features in all_features])
        self._key_owners = np.repeat(np.arange(len(all_features)), [len(features.keys) for features in all_features])
        chosen = [_indexed(features) for features in all_features]
        self._owners = np.repeat(np.arange(len(all_features), dtype=np.int32), [len(each) for each in chosen])
        self._points = np.concatenate(
            [features.points[each] for features, each in zip(all_features, chosen, strict=True)]
        )
        codes = np.concatenate([features.codes[each] for features, each in zip(all_features, chosen, strict=True)])
        # A hash in the high half and its feature in the low half: one sort makes an inverted index.
        self._postings = np.sort((_hashes(codes) << 32 | np.arange(len(codes))[:, None]).ravel())

    def samples_of(self, form: Form) -> list[EnrolledSample]:
        return self._by_form[form.name]

    def votes(self, page: Features) -> Array:
        """For each entry, how many of its features the page has in the same arrangement. Common ones count less."""
        hashes, seekers = np.unique(_hashes(page.codes) << 32, return_index=True)
        starts = np.searchsorted(self._postings, hashes)
        sharers = np.searchsorted(self._postings, hashes + (1 << 32)) - starts
        taken = np.minimum(sharers, _MAX_SHARERS)
        places = np.repeat(starts - np.cumsum(taken) + taken, taken) + np.arange(taken.sum())
        found, weights = self._postings[places] & 0xFFFFFFFF, np.repeat(1 / np.sqrt(sharers.clip(1)), taken)
        sources, targets = self._points[found], page.points[np.repeat(seekers // _HASHES, taken)]
        bases, votes = self._owners[found] * _SHIFT_BINS**2, np.zeros(len(self.entries))
        for scale in _SCALES:
            # Shifts wrap around, which keeps the table small and costs only a little noise.
            across, down = ((targets - scale * sources) / _SHIFT_STEP + 1024).astype(np.int32).T & (_SHIFT_BINS - 1)
            table = np.bincount(bases + down * _SHIFT_BINS + across, weights, len(votes) * _SHIFT_BINS**2)
            table = table.reshape(len(votes), -1)
            votes = np.maximum(votes, table.max(1) - table.mean(1))
        return votes

    def similar_logos(self, keys: Array, votes: Array, count: int) -> list[SimilarLogo]:
        """The entries with logos most like one of `keys`, best first."""
        if not len(keys) or not len(self._keys):
            return []
        similarity = self._keys @ keys.T
        # Votes put the right layout first among those of one issuer.
        merit = similarity.max(1) + 0.1 * votes[self._key_owners] / max(votes.max(), 1)
        best: dict[int, SimilarLogo] = {}
        for row in np.argsort(-merit)[: 2 * count]:
            owner, key = int(self._key_owners[row]), int(similarity[row].argmax())
            best.setdefault(owner, SimilarLogo(self.entries[owner], self._key_boxes[row], key, similarity[row, key]))
        return list(best.values())[:count]


def _indexed(features: SampleFeatures) -> Array:
    in_mark = inside(features.points, features.mark)
    return np.concatenate([np.flatnonzero(in_mark)[:_MARK_FEATURES], np.flatnonzero(~in_mark)[:_LAYOUT_FEATURES]])


def _hashes(codes: Array) -> Array:
    """Runs of 24 bits from each code, numbered. Like codes share one or two of them; unlike codes seldom do."""
    pairs = np.ascontiguousarray(codes).view("<u2").astype(np.int64)
    return pairs | (np.roll(pairs, 5, 1) & 0xFF) << 16 | np.arange(_HASHES) << 24
