import errno
from pathlib import Path

import pandas as pd
import pytest

import bayesseg as bs

SEGMENT = "segment people.csv --columns channel brand cups --method em --starts 2 --out out"


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def test_foreign_files_are_all_named_and_go_only_when_told_to(run, people):
    Path("out").mkdir()
    bs.write(people, "out/membership.csv")
    Path("out/model.nc").write_text("rainfall")
    before = contents()
    refusal = run(f"{SEGMENT} --k 2 --no-report", 1).err
    assert all(word in refusal for word in ("membership.csv", "model.nc", "--overwrite"))
    assert "--overwrite" in run("demo --out out", 1).err and contents() == before
    run(f"{SEGMENT} --k 2 --no-report --overwrite")
    assert "overwrite" not in Path("out/study.toml").read_text()
    assert "one of the inputs" in run("score out/model.nc people.csv --out people.csv --overwrite", 1).err

    for name in ("wave.csv", "wave.xlsx", "wave.sav", "wave.parquet"):
        bs.write(people.assign(segment=1), name)
        line = f"score out/model.nc people.csv --out {name}"
        assert "--overwrite" in run(line, 1).err and "cups" in bs.read(name)
        run(f"{line} --overwrite")
        run(f"{line} --keep region")
        assert list(bs.read(name))[:3] == ["id", "region", "segment"]


def test_a_run_removes_what_it_outdates_but_nobodys_work(run, people):
    run(f"{SEGMENT} --k 2 --no-report --typing-tool 2")
    Path("out/typing-tool.sql").write_text("SELECT 'my own'")
    said = run(f"{SEGMENT} --k 3 --no-report").err
    assert set(contents()) == {"membership.csv", "model.nc", "study.toml", "typing-tool.sql"}
    assert "typing-tool.nc" in said and "typing-tool.sql" in said


@pytest.mark.parametrize("error", [bs.DataError("Too wide."), MemoryError(), OSError(errno.ENOSPC, "")])
def test_memberships_are_written_though_the_report_fails(run, people, monkeypatch, error):
    Path("out").mkdir()
    Path("out/report.html").write_text('<meta name="generator" content="bayesseg 0.1">')
    monkeypatch.setattr("bayesseg.reporting.writing.report", failing(error))
    assert "Error: " in run(f"{SEGMENT} --k 2", 1).err
    assert set(contents()) == {"membership.csv", "model.nc", "study.toml"}
    assert list(pd.read_csv("out/membership.csv")["segment"]) == list(bs.load("out/model.nc").predict(people))


def test_a_file_that_is_open_elsewhere_stops_no_other(run, people, monkeypatch):
    rename = Path.replace

    def locked(source, target):
        if target.name == "study.toml":
            raise PermissionError(errno.EACCES, "")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    assert "study.toml: it is read-only, or open" in run(f"{SEGMENT} --k 2 --no-report", 1).err
    assert set(contents()) == {"membership.csv", "model.nc"}


def test_without_room_for_the_model_the_earlier_run_stays_whole(run, people, monkeypatch):
    run(f"{SEGMENT} --k 2 --no-report --typing-tool 2")
    before = contents()
    monkeypatch.setattr(Path, "write_bytes", failing(OSError(errno.ENOSPC, "")))
    assert f"Cannot write {Path('out/model.nc')}: No space" in run(f"{SEGMENT} --k 3 --no-report", 1).err
    assert contents() == before
