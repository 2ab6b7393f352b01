"""Files saved by earlier releases. If one fails to open, fix the code: never the file."""

import pkgutil
from importlib import import_module

import pytest

import bayesseg
from bayesseg.data.record import Saved, kinds_in
from bayesseg.segmentation.storage import read
from tests.saved_files.write import HERE, check

FILES = sorted(HERE.glob("version_*/*/result.nc"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.parent.name)
def test_it_predicts_and_shows_what_it_did(path):
    check(path.parent)


def test_every_saved_kind_has_a_file():
    for module in pkgutil.walk_packages(bayesseg.__path__, "bayesseg."):
        if 'kind="' in module.module_finder.find_spec(module.name).loader.get_source(module.name):
            import_module(module.name)
    covered = set().union(*(kinds_in(read(path)[0]) for path in FILES))
    absent = sorted(Saved.kinds.keys() - covered)
    assert not absent, (
        f"No file holds {absent}. Add a row to cases.py; run python -m tests.saved_files.write."
    )
