import pytest

from harness.jobs import job_of
from inkmill_worker.search.index import Index


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def dest(tmp_path):
    return tmp_path / "job"


@pytest.fixture
def indexed(dest):
    """Stores pages as the job in `dest`, in place of any earlier ones, and gives its index."""

    def store(pages, pipeline="books", address=dest, **more):
        index = Index(str(job_of(address, pages, pipeline, **more)))
        index.sync()
        return index

    return store
