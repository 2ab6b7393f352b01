import pytest

import bayesseg as bs
from bayesseg.base.options import one_of, proportion, whole_number
from bayesseg.base.remedies import spelled_by


@pytest.mark.parametrize(
    "check",
    [
        lambda name: whole_number(0, name, 1, 9),
        lambda name: whole_number(10, name, 1, 9),
        lambda name: proportion(2, name),
        lambda name: one_of("c", name, ["a", "b"]),
    ],
)
def test_a_refused_option_is_named_as_the_interface_writes_it(check):
    with pytest.raises(bs.DataError, match=r"^size\b"):
        check("size")
    with spelled_by(lambda name, _: f"--{name}"):
        for name in ("size", "--size"):
            with pytest.raises(bs.DataError, match=r"^--size\b"):
                check(name)
