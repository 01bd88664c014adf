import pytest

from harness.trivial_jobs import Journal


@pytest.fixture(autouse=True)
def _trivial_pipeline(trivial):
    pass


@pytest.fixture
def journal(tmp_path_factory):
    return Journal(tmp_path_factory.mktemp("journal"))


@pytest.fixture
def scans(tmp_path):
    return tmp_path / "scans"


@pytest.fixture
def dest(tmp_path):
    return tmp_path / "out"
