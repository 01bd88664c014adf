from itertools import permutations

import inkmill
from inkmill.pipeline import load_pipeline
from inkmill_worker.job import tables
from tests.signatures.drafts import scanned, two_columns, typeset

POLICIES = ("handwriting,e_signature,digital_signature", "seal", "typed,handwriting")


def rows_of(pages):
    origins = [tables.Origin("", 1, 1, "[]")] * len(pages)
    return tables.rows_of(pages, origins, [dict.fromkeys(page.evidence, "") for page in pages])


def test_a_stored_page_judged_again_has_the_rows_of_a_fresh_run(tmp_path):
    scanned(tmp_path / "half.png", "signature", "nothing")
    scanned(tmp_path / "seals.png", "seal", "signature")
    typeset(tmp_path / "typed.pdf", two_columns("/s/ Ann Alder"))
    fresh = {accept: list(inkmill.read(tmp_path, "signatures", accept=accept)) for accept in POLICIES}
    for before, after in permutations(POLICIES, 2):
        assert rows_of(fresh[before]) != rows_of(fresh[after])
        pipeline = load_pipeline("signatures", accept=after)
        judged = list(map(pipeline.rejudge, tables.pages_of(rows_of(fresh[before]), bytes)))
        assert rows_of(judged).to_pylist() == rows_of(fresh[after]).to_pylist()
        assert [page.evidence for page in fresh[before]] == [page.evidence for page in fresh[after]]
