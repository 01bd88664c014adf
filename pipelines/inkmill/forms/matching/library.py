"""The enrolled samples, indexed so that a page is compared with a few of them however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inkmill.forms.enrolment.form_file import Form, Sample
from inkmill.forms.enrolment.sample_features import SampleFeatures, study_of
from inkmill.forms.matching.alignment import inside
from inkmill.forms.matching.normalise import Features
from inkmill.nets.models import Models
from inkmill.vision.arrays import Array

_MARK_FEATURES, _LAYOUT_FEATURES = 200, 300
_HASHES = 16
_MOST_SHARERS = 24
_SCALES = (0.8, 0.9, 1.0, 1.11, 1.25)
_SHIFT_STEP, _SHIFT_BINS = 36, 16


@dataclass(frozen=True, eq=False)
class Entry:
    form: Form
    sample: Sample
    study: SampleFeatures


class Lookalike(NamedTuple):
    entry: Entry
    box: Array
    """In the entry's frame."""
    key: int
    likeness: float


class Library:
    def __init__(self, forms: Sequence[Form], models: Models) -> None:
        self.entries = [Entry(form, sample, study_of(sample, models)) for form in forms for sample in form.samples]
        self._by_form: dict[str, list[Entry]] = {}
        for entry in self.entries:
            self._by_form.setdefault(entry.form.name, []).append(entry)
        studies = [entry.study for entry in self.entries]
        self._keys = np.concatenate([study.keys for study in studies])
        self._key_boxes = np.concatenate([study.key_boxes for study in studies])
        self._key_owners = np.repeat(np.arange(len(studies)), [len(study.keys) for study in studies])
        chosen = [_indexed(study) for study in studies]
        self._owners = np.repeat(np.arange(len(studies), dtype=np.int32), [len(each) for each in chosen])
        self._points = np.concatenate([study.points[each] for study, each in zip(studies, chosen, strict=True)])
        codes = np.concatenate([study.codes[each] for study, each in zip(studies, chosen, strict=True)])
        # A hash in the high half and its feature in the low half: one sort makes an inverted index.
        self._postings = np.sort((_hashes(codes) << 32 | np.arange(len(codes))[:, None]).ravel())

    def samples_of(self, form: Form) -> list[Entry]:
        return self._by_form[form.name]

    def votes(self, page: Features) -> Array:
        """For each entry, how many of its features the page has in the same arrangement. Common ones count less."""
        hashes, seekers = np.unique(_hashes(page.codes) << 32, return_index=True)
        starts = np.searchsorted(self._postings, hashes)
        sharers = np.searchsorted(self._postings, hashes + (1 << 32)) - starts
        taken = np.minimum(sharers, _MOST_SHARERS)
        places = np.repeat(starts - np.cumsum(taken) + taken, taken) + np.arange(taken.sum())
        features, weights = self._postings[places] & 0xFFFFFFFF, np.repeat(1 / np.sqrt(sharers.clip(1)), taken)
        sources, targets = self._points[features], page.points[np.repeat(seekers // _HASHES, taken)]
        bases, votes = self._owners[features] * _SHIFT_BINS**2, np.zeros(len(self.entries))
        for scale in _SCALES:
            # Shifts wrap around, which keeps the table small and costs only a little noise.
            across, down = ((targets - scale * sources) / _SHIFT_STEP + 1024).astype(np.int32).T & (_SHIFT_BINS - 1)
            table = np.bincount(bases + down * _SHIFT_BINS + across, weights, len(votes) * _SHIFT_BINS**2)
            table = table.reshape(len(votes), -1)
            votes = np.maximum(votes, table.max(1) - table.mean(1))
        return votes

    def like_logos(self, keys: Array, votes: Array, count: int) -> list[Lookalike]:
        """The entries with logos most like one of `keys`, best first."""
        if not len(keys) or not len(self._keys):
            return []
        likeness = self._keys @ keys.T
        # Votes put the right layout first among those of one issuer.
        merit = likeness.max(1) + 0.1 * votes[self._key_owners] / max(votes.max(), 1)
        best: dict[int, Lookalike] = {}
        for row in np.argsort(-merit)[: 2 * count]:
            owner, key = int(self._key_owners[row]), int(likeness[row].argmax())
            best.setdefault(owner, Lookalike(self.entries[owner], self._key_boxes[row], key, likeness[row, key]))
        return list(best.values())[:count]


def _indexed(study: SampleFeatures) -> Array:
    in_mark = inside(study.points, study.mark)
    return np.concatenate([np.flatnonzero(in_mark)[:_MARK_FEATURES], np.flatnonzero(~in_mark)[:_LAYOUT_FEATURES]])


def _hashes(codes: Array) -> Array:
    """Runs of 24 bits from each code, numbered. Like codes share one or two of them; unlike codes seldom do."""
    pairs = np.ascontiguousarray(codes).view("<u2").astype(np.int64)
    return pairs | (np.roll(pairs, 5, 1) & 0xFF) << 16 | np.arange(_HASHES) << 24
