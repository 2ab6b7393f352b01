"""A tool, its file, its query and its workbook agree on tables as files and databases really hold them."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import bayesseg as bs
from tests.support.exports import needs_libreoffice, recalculated
from tests.support.raw_export import HAS_APP, PLACES, PODIUM, SHOPS, STAMPS, codebook_of, raw_export

DRINKS = ["Tea", "Tea, iced", "Tea, iced, large", "Hot (milk, Çay, cocoa)", "Çay", "O'Brien's 100%"]
WORDS = {
    "turkish": ["İyi", "Iyi", "K\N{LATIN SMALL LETTER DOTLESS I}r", "Kir", "IŞIK"],
    "greek": ["ΚΑΛΟΣ", "Μέτριος", "ΚΑΚΟΣ ΚΑΦΕΣ"],
    "others": [
        "Очень хорошо",
        "Größe",
        "Très\N{NARROW NO-BREAK SPACE}bien",
        "とても\N{IDEOGRAPHIC SPACE}良い",
    ],
    "versions": ["1.1", "1.10", "v2.0"],
    "points": [-10, 0, 10, 100],
    "halves": [0.5, 1.0, 2.25],
}


@pytest.fixture(scope="module")
def export():
    return raw_export()


@pytest.fixture(scope="module")
def export_fit(export):
    return bs.segment(export, codebook=codebook_of(export), k=3, method="em", starts=3)


@pytest.fixture(scope="module")
def export_tool(export_fit):
    asked = [PLACES, STAMPS, SHOPS[0], PODIUM[0]]
    return bs.typing_tool(export_fit, questions=8, include=asked, longest=8, folds=2)


@pytest.fixture(scope="module")
def next_wave():
    wave = raw_export(60, seed=1).astype(dict.fromkeys(SHOPS, float))
    wave.loc[:4, PLACES] = [
        None,
        " at WORK ; At home;",
        "On the moon",
        "At home office",
        "In a cafe;In a cafe",
    ]
    wave.loc[:3, SHOPS] = [[1, 1, 0], [0, 0, 0], [np.nan, 1, np.nan], [np.nan] * 3]
    wave.loc[:3, [HAS_APP, STAMPS]] = [["No", "Stamps"], [None, None], ["YES", None], ["No", None]]
    return wave


@pytest.fixture(scope="module", params=[", ", "\n"])
def stated(request):
    """A tool on layouts that the user states, whose options hold each other, and on words in many scripts."""
    rng, n = np.random.default_rng(0), 240
    group = rng.integers(2, size=n)

    def draw(values):
        return np.array(values)[(rng.integers(len(values) - 1, size=n) + group) % len(values)]

    ticks = rng.random((n, len(DRINKS))) < np.where(group[:, None] == np.arange(len(DRINKS)) % 2, 0.6, 0.2)
    data = pd.DataFrame({"id": range(n), **{name: draw(values) for name, values in WORDS.items()}})
    data["drinks"] = [request.param.join(np.array(DRINKS)[row]) or None for row in ticks]
    way = draw(["bus", "car", "neither"])
    data["bus"], data["car"] = np.where(way == "bus", "Bus", "No to bus"), np.where(way == "car", "Car", "no")
    data["screen"] = np.where(rng.random(n) < 0.7, 2.0, np.nan)
    data["box"] = ((rng.random(n) < 0.2 + 0.6 * group) & data["screen"].notna()).astype(int)
    drinks = bs.TickList("drinks", DRINKS, request.param)
    layouts = [
        drinks,
        bs.Dummies("way", ["bus", "car"], ["Bus", "Car", "Walk"]),
        bs.Filter(["box"], "screen"),
    ]
    columns = [*WORDS, *drinks.derived, "way", "box"]
    model = bs.LatentClass([bs.Categorical(columns)], layouts=layouts, id="id", categorical=list(WORDS))
    size = len(columns)
    tool = bs.typing_tool(
        model.fit(data, k=2, starts=2), questions=size, include=columns, longest=size, folds=2
    )
    data.loc[0, "others"] = unicodedata.normalize("NFD", "Größe")
    data.loc[1, "bus"] = None
    return tool, data.head(40)


def sheet(path, name):
    cells = CalamineWorkbook.from_path(path).get_sheet_by_name(name, load_merged_cells=False)
    return pd.DataFrame(cells.to_python(skip_empty_area=False))


def in_workbook(tool, answers, path, **options):
    """The batch's probabilities, once the columns that its headings name are pasted in."""
    tool.to_excel(path, rows=len(answers), **options)
    headings = sheet(path, "Batch").iloc[0].tolist()
    pasted = headings[: headings.index("Segment")]
    cells = {(2, row + 1, at): value for (row, at), value in np.ndenumerate(answers[pasted].astype(object))}
    batch = pd.DataFrame(recalculated(path, cells)["Batch"])
    return batch.iloc[1 : len(answers) + 1, len(pasted) + 1 : len(pasted) + 1 + tool.k].astype(float)


def test_questions_have_the_codebooks_wording_and_name_their_columns(export_tool, export_fit):
    table = export_tool.questionnaire
    assert table.loc[f"{PLACES}: At work"].tolist() == [
        "Where do you drink it?: At work",
        [0, 1],
        "everyone",
        [PLACES],
    ]
    assert table.loc["shop", ["answers", "sources"]].tolist() == [["north", "south", "west"], SHOPS]
    assert table.loc[STAMPS, "sources"] == [HAS_APP, STAMPS]
    assert "'Yes'" in table.loc[STAMPS, "ask"]
    assert "tool_has_filter" in [notice.code for notice in export_tool.warnings]
    without = bs.typing_tool(export_fit, questions=10, exclude=[PLACES, SHOPS[1]], longest=10, folds=2)
    assert not {PLACES, *SHOPS, *PODIUM[1:]} & set(without.sources)
    assert PODIUM[0] in without.questions


def test_columns_that_were_named_bare_are_asked_once(export):
    fit = bs.LatentClass([PLACES, *SHOPS, *PODIUM]).fit(export, k=2, starts=2)
    options = [f"{PLACES}: {option}" for option in ("At home", "At work", "In a cafe", "On the way")]
    assert set(bs.typing_tool(fit, questions=6, folds=2).questions) == {*options, "shop", PODIUM[0]}


def test_the_sources_are_all_that_a_tool_reads(export_tool, next_wave, tmp_path):
    expected = export_tool.predict_proba(next_wave).to_numpy()
    export_tool.save(tmp_path / "tool.nc")
    loaded = bs.load(tmp_path / "tool.nc")
    np.testing.assert_array_equal(loaded.predict_proba(next_wave[export_tool.sources]), expected)
    assert loaded.to_sql() == export_tool.to_sql()


def test_sql_reads_lists_dummies_and_filters(export_tool, next_wave, run):
    scored = run(export_tool, next_wave[["id", *export_tool.sources]], dict.fromkeys(SHOPS, "DECIMAL(9, 4)"))
    np.testing.assert_allclose(scored.filter(like="prob"), export_tool.predict_proba(next_wave), atol=1e-10)
    assert not scored["unrecognised"].any()


def test_sql_reads_a_table_of_the_questions_themselves(export_tool, export_fit, run):
    asked = export_fit.study.frame[["id", *export_tool.questions]].reset_index(drop=True).head(30)
    scored = run(export_tool, asked, raw=False)
    np.testing.assert_allclose(scored.filter(like="prob"), export_tool.predict_proba(asked), atol=1e-10)


def test_sql_reads_any_script_and_any_type_of_number(stated, run):
    tool, data = stated
    types = {"points": "DECIMAL(30, 12)", "halves": "DECIMAL(9, 3)", "screen": "REAL", "box": "DECIMAL(5, 3)"}
    if run.__name__ == "in_postgres":
        types |= {"turkish": 'TEXT COLLATE "tr-x-icu"', "greek": 'TEXT COLLATE "el-x-icu"'}
    scored = run(tool, data, types)
    np.testing.assert_allclose(scored.filter(like="prob"), tool.predict_proba(data), atol=1e-10)
    assert not scored["unrecognised"].any()


@needs_libreoffice
def test_the_workbook_reads_stated_layouts(stated, tmp_path):
    tool, data = stated
    np.testing.assert_allclose(
        in_workbook(tool, data, tmp_path / "t.xlsx"), tool.predict_proba(data), atol=1e-10
    )


@needs_libreoffice
def test_the_workbook_takes_raw_rows_and_asks_one_person_plain_questions(export_tool, next_wave, tmp_path):
    tool, path = export_tool, tmp_path / "tool.xlsx"
    expected = tool.predict_proba(next_wave)
    np.testing.assert_allclose(in_workbook(tool, next_wave, path), expected, atol=1e-10)

    form = sheet(path, "Respondent")[1]
    typed = {"Where do you drink it?: At work": 1, "shop": "west", HAS_APP: "No"}
    cells = {(1, int(form.str.startswith(start).idxmax()), 2): answer for start, answer in typed.items()}
    shown = pd.DataFrame(recalculated(path, cells)["Respondent"]).iloc[6 : 6 + tool.k, 2].astype(float)
    np.testing.assert_allclose(shown, tool.probabilities_after({f"{PLACES}: At work": 1, "shop": "west"}))


def test_an_export_refuses_what_it_cannot_derive(export_fit):
    rank = "Q9: Cake"
    tool = bs.typing_tool(
        export_fit, questions=1, include=[rank], types={rank: "nominal"}, longest=1, folds=2
    )
    with pytest.raises(bs.DataError, match="raw=False"):
        tool.to_sql()
    assert f'--   "{rank}"' in tool.to_sql(raw=False)
