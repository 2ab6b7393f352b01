import json

import numpy as np
import pytest

from tests.saved_files.cases import RESULTS
from tests.saved_files.write import check, write


def test_a_written_case_passes_its_check_until_it_predicts_otherwise(tmp_path):
    write(RESULTS[0], folder := tmp_path / "case")
    check(folder)
    np.savetxt(folder / "membership.txt", np.loadtxt(folder / "membership.txt")[:, ::-1])
    with pytest.raises(AssertionError):
        check(folder)


def test_a_changed_parameter_fails_the_check(tmp_path):
    write(RESULTS[0], folder := tmp_path / "case")
    expected = json.loads((folder / "contents.json").read_text())
    expected["params"]["probability"]["values"][0] += 1e-5
    (folder / "contents.json").write_text(json.dumps(expected))
    with pytest.raises(AssertionError, match="probability"):
        check(folder)
