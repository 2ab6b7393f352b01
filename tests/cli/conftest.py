import shlex
from types import SimpleNamespace

import pytest

import bayesseg as bs
from bayesseg.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def people(tmp_path):
    people = bs.datasets.coffee(150).drop(columns="true_segment")
    people["id"] = people["id"].map("{:04}".format)
    people.to_csv(tmp_path / "people.csv", index=False)
    return people
