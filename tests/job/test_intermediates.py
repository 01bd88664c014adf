import json
import random
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pytest

from inkmill.errors import SetupError
from inkmill.page import Page, Region
from inkmill.state import Lazy, Packer
from inkmill_worker.execution.batches import SourcedPage
from inkmill_worker.execution.intermediates import Intermediates
from inkmill_worker.job.model import Obsolete
from inkmill_worker.job.tables import Origin
from inkmill_worker.store import open_store

ORIGIN = Origin("a", 1, 1, "[]")
CROPS = np.arange(100_000, dtype=np.uint16).reshape(10, -1).T


@dataclass(frozen=True, slots=True)
class State:
    crops: Any
    scores: Any = None
    order: Any = None


class Pair(NamedTuple):
    first: Any
    second: Any


class Side(IntEnum):
    LEFT = 1


def passed_on(store, before, stage, change):
    intermediates = Intermediates(store, "shard")
    loaded = intermediates.load(before, store.stat(f"shard/{before}").size)
    intermediates.save(stage, ([SourcedPage(change(page), ORIGIN)] for page, _ in loaded))
    return store.stat(f"shard/{stage}").size


def saved(store, pages):
    Intermediates(store, "shard").save("detect", [[SourcedPage(page, ORIGIN) for page in pages]])


def test_a_stage_stores_only_what_it_changed(tmp_path):
    store = open_store(tmp_path)
    region = Region(0, "glyph", (np.int64(1), 2, 3, 4), np.float32(0.1), alternatives=["𥙊"], details={"row": "left"})
    state = State(CROPS, np.ones(3, np.float32))
    pages = [Page("a", n, regions=[region], state=state, evidence={"e": b"%d" % n}) for n in range(20)]
    saved(store, pages)

    def classify(page):
        page.state.scores[0] = page.number
        return replace(page, state=replace(page.state, order=np.arange(2)))

    size = passed_on(store, "detect", "classify", classify)
    assert size < CROPS.nbytes
    for (page, _), before in zip(Intermediates(store, "shard").load("classify", size), pages, strict=True):
        assert (page.regions[0].box, page.regions[0].confidence) == ((1, 2, 3, 4), float(np.float32(0.1)))
        assert page.evidence == before.evidence
        assert_same(page.state, State(CROPS, np.float32([page.number, 1, 1]), np.arange(2)))


def test_pixels_that_a_stage_passes_on_are_not_fetched(tmp_path, monkeypatch):
    store, fetched = open_store(tmp_path), []
    saved(store, [Page("a", n, state=State(Lazy(CROPS))) for n in range(20)])
    read = store.read
    monkeypatch.setattr(store, "read", lambda *where: fetched.append(read(*where)) or fetched[-1])
    size = passed_on(store, "detect", "classify", lambda page: replace(page, state=replace(page.state, order=1)))
    assert sum(map(len, fetched)) < 2 * CROPS.nbytes
    assert size < CROPS.nbytes
    for page, _ in Intermediates(store, "shard").load("classify", size):
        assert_same(page.state, State(Lazy(CROPS), order=1))


@pytest.mark.parametrize("unfit", [{1: 2}, {1, 2}, np.array([None]), object(), State])
def test_a_state_that_cannot_be_stored_fails_its_own_page(tmp_path, unfit):
    store = open_store(tmp_path)
    saved(store, [Page("a", 1, state=State(unfit)), Page("a", 2, state=State(1))])
    bad, good = (page for page, _ in Intermediates(store, "shard").load("detect", store.stat("shard/detect").size))
    assert "a page's state cannot hold" in bad.error
    assert good.state == State(1)


@pytest.mark.parametrize("name", ["subprocess:Popen", "builtins:eval", "this:State"])
def test_only_dataclasses_of_loaded_modules_are_made(name):
    with pytest.raises(SetupError):
        Packer(None, None).unpack({"dataclass": name, "fields": {}})


def random_state(rng, depth):
    def part():
        return random_state(rng, depth - 1)

    def array():
        shape = [rng.randrange(4) for _ in range(rng.randrange(4))]
        values = np.random.default_rng(rng.randrange(99)).integers(0, 99, shape)
        return np.asarray(values, rng.choice(["u1", "?", ">i4", "f2", "f4", "f8", "U2"])).T

    plain = [None, True, 0, -(2**70), 0.1, float("inf"), "", "𥙊\0", b"\xff", np.float32(0.1), np.True_, Side.LEFT]
    leaves = [array, lambda: rng.choice(plain)]
    branches = [
        lambda: State(part(), part(), part()),
        lambda: Pair(part(), part()),
        lambda: Lazy(part()),
        lambda: [part() for _ in range(rng.randrange(3))],
        lambda: tuple(part() for _ in range(rng.randrange(3))),
        lambda: {key: part() for key in rng.sample(["lazy", "dict", "bytes", "甲"], rng.randrange(3))},
    ]
    return rng.choice(leaves + branches if depth else leaves)()


def assert_same(got, expected):
    if isinstance(expected, Lazy):
        assert_same(got.get(), expected.get())
        return
    assert type(got) is type(expected)
    if isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(got, expected, strict=True)
        assert got.flags.writeable
    elif isinstance(expected, State):
        assert_same([got.crops, got.scores, got.order], [expected.crops, expected.scores, expected.order])
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for one, other in zip(got, expected, strict=True):
            assert_same(one, other)
    else:
        assert got == expected


def test_any_state_comes_back_as_it_was_and_is_written_once():
    blobs = []

    def put(data):
        blobs.append(bytes(data))
        return len(blobs) - 1

    for seed in range(500):
        state, packer = random_state(random.Random(seed), 4), Packer(put, lambda at: memoryview(blobs[at]))
        packed = json.loads(json.dumps(packer.pack(state)))
        unpacked, written = packer.unpack(packed), len(blobs)
        assert_same(unpacked, state)
        again = packer.pack(unpacked)
        assert not any(len(blob) > 1 for blob in blobs[written:])
        assert_same(packer.unpack(again), state)


def test_a_shard_that_an_earlier_release_began_starts_again(tmp_path):
    store, records = open_store(tmp_path), b'[[{"document":"a","number":1},["a",1,1,"[]"],[],{},{}]]'
    for stage in ("detect", "classify"):
        store.write(f"shard/{stage}", records + len(records).to_bytes(8))
    with pytest.raises(Obsolete):
        next(Intermediates(store, "shard").load("classify", len(records) + 8))
    assert not list(store.list("shard"))
