import shutil

import pytest

from tests.forms.bills import ISSUERS, bill_of, enrolled


@pytest.fixture(scope="session")
def forms(tmp_path_factory):
    """Five forms, each from one sample and its field boxes alone."""
    folder = tmp_path_factory.mktemp("forms")
    for name, issuer in ISSUERS.items():
        enrolled(folder, name, bill_of(issuer, items=2 if name == "shop" else None))
    return folder


@pytest.fixture
def gas_file(forms, tmp_path):
    """The file of a form in a folder of its own, free to be edited."""
    return shutil.copytree(forms / "gas", tmp_path / "forms" / "gas") / "form.toml"
