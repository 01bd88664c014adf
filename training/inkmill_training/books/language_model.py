"""Count the corpus into the trigram model of `inkmill.books.language_model`."""

import re
from pathlib import Path

import numpy as np

from inkmill.books.alphabet import PUNCTUATION
from inkmill.books.language_model import LOG_STEPS, TOKEN_BITS, UNKNOWN, pack_keys
from inkmill.nets.weights import Description, write_weights
from inkmill.vision.arrays import Array
from inkmill_training.books.dataset import CORPUS_SOURCES, BookDataset

_DISCOUNT = 0.85
_LAST = (1 << TOKEN_BITS) - 1
_UNPUNCTUATED = str.maketrans("", "", PUNCTUATION)
_NOTE = re.compile("（([^（）]*)）")


def corpus_tokens(dataset: BookDataset) -> Array:
    """Indices into `dataset.variants`, without punctuation. The notes of a work follow its body."""
    token_of = np.full(0x110000, UNKNOWN)
    for token, group in enumerate(dataset.variants):
        token_of[[ord(character) for character in group]] = token
    streams = [stream for work in dataset.works for stream in (_NOTE.sub("", work), *_NOTE.findall(work))]
    streams += [paragraph.translate(_UNPUNCTUATED) for paragraph in dataset.punctuated]
    return token_of[np.frombuffer(" ".join(streams).encode("utf-32-le"), np.uint32)]


def write_context(dataset: BookDataset, path: Path) -> None:
    groups, tokens = dataset.variants, corpus_tokens(dataset)
    card = {
        "purpose": "Weighs the readings of a doubtful character by its neighbours.",
        "recipe": "inkmill train context",
        "sources": CORPUS_SOURCES,
    }
    write_weights(path, Description(card, {"tokens": groups}), count_tables(tokens, len(groups)))


def count_tables(tokens: Array, vocabulary: int) -> dict[str, Array]:
    """Interpolated Kneser-Ney. Sequences seen once are left out, and their weight goes to the shorter ones."""
    known = tokens != UNKNOWN
    pair_keys = tokens[:-1] << TOKEN_BITS | tokens[1:]
    whole = known[:-2] & known[1:-1] & known[2:]
    triples, triple_counts = np.unique((pair_keys[:-1] << TOKEN_BITS | tokens[2:])[whole], return_counts=True)
    pairs, pair_counts = np.unique(pair_keys[known[:-1] & known[1:]], return_counts=True)
    # Shorter sequences count by how many different characters come before them.
    pair_starts = np.bincount(np.searchsorted(pairs, triples & ((1 << 2 * TOKEN_BITS) - 1)), minlength=len(pairs))
    single = np.bincount(pairs & _LAST, minlength=vocabulary) + 0.5
    frequency = np.bincount(tokens[known], minlength=vocabulary) + 0.5
    kept_pairs, kept_triples = pair_counts > 1, triple_counts > 1
    pair, after_single = _discounted(pairs >> TOKEN_BITS, pair_starts.clip(1), kept_pairs, vocabulary)
    histories = np.searchsorted(pairs, triples >> TOKEN_BITS)
    triple, after_pair = _discounted(histories, triple_counts, kept_triples, len(pairs))
    return {
        "frequency": np.log(frequency / frequency.sum()).astype(np.float32),
        "single": (single / single.sum()).astype(np.float32),
        "after_single": after_single.astype(np.float32),
        "pairs": pack_keys(pairs[kept_pairs]),
        "pair": _steps(pair[kept_pairs]),
        "after_pair": _steps(after_pair[kept_pairs]),
        "triples": pack_keys(triples[kept_triples]),
        "triple": _steps(triple[kept_triples]),
    }


def _discounted(histories: Array, counts: Array, kept: Array, history_count: int) -> tuple[Array, Array]:
    """Each sequence's own probability, and the weight that each history leaves for the shorter model."""
    totals = np.bincount(histories, counts, history_count)
    probabilities = kept * (counts - _DISCOUNT) / (totals[histories] + 1)
    return probabilities, 1 - np.bincount(histories, probabilities, history_count)


def _steps(probabilities: Array) -> Array:
    return (-np.log(probabilities) * LOG_STEPS).round().clip(0, 255).astype(np.uint8)
