import pytest

from bayesseg.base.atomic import OutputKind, replacing
from bayesseg.base.errors import DataError

OLD = OutputKind("an old file", lambda path: path.read_text() == "old")


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_earlier_file(tmp_path, failure):
    target = tmp_path / "model.nc"
    target.write_text("old")
    with pytest.raises(failure), replacing(target, OLD, False) as temporary:
        temporary.write_text("half")
        raise failure
    assert target.read_text() == "old"
    assert list(tmp_path.iterdir()) == [target]


def test_permissions_and_links_carry_over(tmp_path):
    target, link = tmp_path / "private.csv", tmp_path / "link.csv"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    with replacing(link, OLD, False) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("absent/out.csv", "does not exist"), (".", "folder")])
def test_an_unusable_place_is_named(tmp_path, name, message):
    with pytest.raises(DataError, match=message), replacing(tmp_path / name, OLD, True):
        pass
