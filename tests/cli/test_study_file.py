import shutil
import tomllib
from pathlib import Path

import pytest

import bayesseg as bs

QUICK = "--k 2 --starts 4 --no-report"


def same(first, second):
    return Path(first, "membership.csv").read_bytes() == Path(second, "membership.csv").read_bytes()


def test_a_study_reruns_after_its_folder_has_moved(run, people):
    Path("project").mkdir()
    people.rename(columns={"cups": 'cups "à" \\ 🙂\x7f'}).to_csv("project/people.csv", index=False)
    bs.datasets.coffee_maxdiff(150).to_csv("project/tasks.csv", index=False)
    inputs = "project/people.csv --tasks project/tasks.csv"
    run(f"""segment {inputs} --columns 'cups "à" \\ 🙂\x7f' channel --seed 7 {QUICK} --out project/a""")
    shutil.move("project", "moved")
    run("segment moved/a/study.toml --out b")
    assert same("moved/a", "b")
    saved = tomllib.loads(Path("b/study.toml").read_text("utf-8"))
    assert saved["tasks"] == ["../moved/tasks.csv"] and saved["seed"] == 7 and "out" not in saved


def test_a_study_written_by_hand_equals_its_command(run, people):
    Path("own.toml").write_text(
        """
        file = "people.csv"
        out = "a"
        columns = "channel:spend"
        k = [2, 3]
        prior_strength = 2
        report = false
        missing = { cups = [5, 6] }
        [name]
        1 = "Tea, mostly"
        """
    )
    run("segment own.toml")
    line = "segment people.csv --columns channel:spend --k 2-3 --prior-strength 2 --missing cups=5,6"
    run(f"""{line} --name '1="Tea, mostly"' --no-report --out b""")
    assert same("a", "b") and bs.load("a/model.nc").names[0] == "Tea, mostly"


def test_typed_options_win_but_the_study_is_never_overwritten(run, people):
    run(f"segment people.csv {QUICK} --save-study a/study.toml")
    before = Path("a/study.toml").read_text() + "# my note\n"
    Path("a/study.toml").write_text(before)
    run("segment a/study.toml --out a")
    assert "overwritten" in run("segment a/study.toml --k 3 --out a", 1).err
    run("segment --k 3 --out b a/study.toml")
    assert (bs.load("a/model.nc").k, bs.load("b/model.nc").k) == (2, 3)
    assert Path("a/study.toml").read_text() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colums = ['a']", "Did you mean 'columns'"),
        ("seed = 'one'", "takes a whole number"),
        ("select = 'no'", "takes true or false"),
        ("k = true", "takes text"),
        ("file = 3", "takes a file's name"),
        ("missing = {a = {b = 1}}", "takes text"),
        ('file = "C:\\data"', "write paths with /"),
        ("", "nothing to read"),
    ],
)
def test_a_faulty_study_gets_one_message(run, text, message):
    Path("own.toml").write_text(text)
    assert message in run("segment own.toml", 1).err


def test_a_study_of_the_first_release_runs_by_its_own_method(run, people):
    Path("study.toml").write_text(
        "# A study saved by bayesseg 0.1.0. To repeat it: bayesseg segment THIS_FILE --out DIR\n"
        'file = "people.csv"\ncolumns = ["channel:spend"]\nmethod = "em"\nk = "1-2"\nseed = 0\nreport = false\n'
    )
    run("segment study.toml --out .")
    assert bs.load("model.nc").method == "em"
