import os
from pathlib import Path

import pytest

REFERENCE = Path(os.environ.get("BAYESSEG_REFERENCE", Path(__file__).parents[2] / "shared" / "reference"))


@pytest.fixture(scope="session")
def reference():
    """The folder of public data sets and peers' results, which their licences keep out of the repository."""
    if not REFERENCE.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No reference data in {REFERENCE}; set BAYESSEG_REFERENCE.")
    return REFERENCE
