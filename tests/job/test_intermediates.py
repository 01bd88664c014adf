from dataclasses import replace

import numpy as np

from inkmill.page import Page, Region
from inkmill_worker.execution.batches import SourcedPage
from inkmill_worker.execution.intermediates import Intermediates
from inkmill_worker.job.tables import Origin
from inkmill_worker.store import open_store

ARRAYS = {
    "crops": np.arange(100_000, dtype=np.uint16).reshape(10, -1).T,
    "none": np.zeros((0, 4)),
    "one": np.array(True),
    "scores": np.ones(3, np.float32),
}


def test_a_stage_stores_only_what_it_changed(tmp_path):
    store, origin = open_store(tmp_path), Origin("a", 1, 1, "[]")
    region = Region(0, "glyph", (np.int64(1), 2, 3, 4), np.float32(0.1), alternatives=["𥙊"], details={"row": "left"})
    pages = [Page("a", n, regions=[region], flags=[], attachments=ARRAYS, evidence={"e": b"%d" % n}) for n in range(20)]
    Intermediates(store, "shard").save("detect", [[SourcedPage(page, origin) for page in pages]])

    def classify(page):
        page.attachments["scores"][0] = page.number
        return replace(page, attachments={**page.attachments, "order": np.arange(2)})

    passing = Intermediates(store, "shard")
    loaded = passing.load("detect", store.stat("shard/detect").size)
    passing.save("classify", ([SourcedPage(classify(leaf.page), origin)] for leaf in loaded))

    size = store.stat("shard/classify").size
    assert size < ARRAYS["crops"].nbytes
    for (page, _), before in zip(Intermediates(store, "shard").load("classify", size), pages, strict=True):
        assert (page.regions[0].box, page.regions[0].confidence) == ((1, 2, 3, 4), float(np.float32(0.1)))
        assert dict(page.evidence) == before.evidence
        expected = ARRAYS | {"scores": np.float32([page.number, 1, 1]), "order": np.arange(2)}
        for name, array in expected.items():
            np.testing.assert_array_equal(page.attachments[name], array, strict=True)
