"""The enrolled samples, indexed so that a page is compared with a few of them however many there are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inkmill.arrays import Array
from inkmill.forms.alignment import inside
from inkmill.forms.files import Form, Sample
from inkmill.forms.overview import Features
from inkmill.forms.study import Study, study_of
from inkmill.nets.models import Models

_MARK_FEATURES, _LAYOUT_FEATURES = 200, 150
_HASHES = 16
_MOST_SHARERS = 40


@dataclass(frozen=True, eq=False)
class Entry:
    form: Form
    sample: Sample
    study: Study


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
        # A hash in the high half and its sample in the low half: one sort makes an inverted index.
        postings = [_hashes(_indexed_codes(study)) << 32 | number for number, study in enumerate(studies)]
        self._postings = np.sort(np.concatenate(postings))

    def samples_of(self, form: Form) -> list[Entry]:
        return self._by_form[form.name]

    def votes(self, page: Features) -> Array:
        """For each entry, how many of its features the page has. One that many samples share counts for less."""
        hashes = _hashes(page.codes) << 32
        starts = np.searchsorted(self._postings, hashes)
        held = self._postings.take(starts, mode="clip") >> 32 == hashes >> 32 if len(self._postings) else starts < 0
        starts = starts[held]
        sharers = np.searchsorted(self._postings, hashes[held] + (1 << 32)) - starts
        taken = np.minimum(sharers, _MOST_SHARERS)
        places = np.repeat(starts - np.cumsum(taken) + taken, taken) + np.arange(taken.sum())
        return np.bincount(self._postings[places] & 0xFFFFFFFF, np.repeat(1 / sharers, taken), len(self.entries))

    def like_logos(self, keys: Array, votes: Array, count: int) -> list[tuple[Entry, Array, int]]:
        """The entries with logos most like one of `keys`, each with its own box and the number of that key."""
        if not len(keys) or not len(self._keys):
            return []
        likeness = self._keys @ keys.T
        # Votes put the right layout first among those of one issuer.
        merit = likeness.max(1) + 0.1 * votes[self._key_owners] / max(votes.max(), 1)
        best: dict[int, tuple[Entry, Array, int]] = {}
        for row in np.argsort(-merit)[: 2 * count]:
            owner = int(self._key_owners[row])
            best.setdefault(owner, (self.entries[owner], self._key_boxes[row], int(likeness[row].argmax())))
        return list(best.values())[:count]


def _indexed_codes(study: Study) -> Array:
    in_mark = inside(study.points, study.mark)
    return np.concatenate([study.codes[in_mark][:_MARK_FEATURES], study.codes[~in_mark][:_LAYOUT_FEATURES]])


def _hashes(codes: Array) -> Array:
    """Runs of 24 bits from each code, numbered. Like codes share one or two of them; unlike codes seldom do."""
    pairs = np.ascontiguousarray(codes).view("<u2").astype(np.int64)
    hashes = np.sort((pairs | (np.roll(pairs, 5, 1) & 0xFF) << 16 | np.arange(_HASHES) << 24).ravel())
    return hashes[np.diff(hashes, prepend=-1) > 0]
