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
