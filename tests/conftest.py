import os

import pytest

from tests.support.reference_folder import FOLDER as REFERENCE


@pytest.fixture(scope="session")
def reference():
    """The folder of public data sets and peers' results, which their licences keep out of the repository."""
    if not REFERENCE.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No reference data in {REFERENCE}; set BAYESSEG_REFERENCE.")
    return REFERENCE
