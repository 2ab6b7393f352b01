"""Questions are found from the structure of a table, whatever its language and coding."""

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.columns.stems import short_label, split_texts
from tests.support.questionnaires import FRUIT, RATINGS, TICKS, accuracy, joined_ticks, questionnaire

pytestmark = pytest.mark.filterwarnings("ignore::bayesseg.SegmentationWarning")
QUICK = {"method": "em", "starts": 8}


@pytest.fixture
def data():
    return questionnaire()[0]


def basis(data, **options):
    table = bs.column_types(data, **options)
    return table.index[table.role == "basis"].tolist()


def test_batteries_are_the_basis_and_demographics_describe():
    data, segment = questionnaire()
    table = bs.column_types(data)
    assert table.role.drop([*RATINGS, *TICKS]).tolist() == ["id", *["profile"] * 4]
    assert table.question[[*RATINGS, *TICKS]].tolist() == ["Q1"] * 8 + ["Q2"] * 6
    fit = bs.segment(data, k=range(1, 6), **QUICK)
    assert fit.k == 3 and accuracy(fit, segment) > 0.95
    # On every column, sex divides the segments.
    assert bs.segment(data, list(data.columns[1:]), k=range(1, 7), criterion="bic", **QUICK).k > 3


@pytest.mark.parametrize(
    "names",
    [
        [f"A{i}" for i in range(1, 9)],
        [f"Q7{letter}" for letter in "abcdefgh"],
        [f"Q12r{i}c1" for i in range(1, 9)],
        [f"att_{word}" for word in ("eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht")],
        ["Rock", "Pop", "Jazz", "Country", "Folk", "Soul", "Metal", "Opera"],
        ["price_low", "price_fair", "price_deal", "taste", "brand_name", "fresh", "local", "quick"],
        [f"Насколько это важно для вас? - пункт {letter}" for letter in "абвгдежз"],
        [f"重要度 [{item}]" for item in "甲乙丙丁戊己庚辛"],
        list(range(8)),
    ],
)
def test_a_battery_is_found_under_any_names(data, names):
    rng = np.random.default_rng(1)
    table = data[RATINGS].set_axis(names, axis=1).assign(region=rng.integers(1, 6, len(data)), D1=data.D1)
    types = bs.column_types(table)
    assert (
        basis(table) == names
        and set(types.type.iloc[:8]) == {"rating"}
        and types.question.iloc[:8].nunique() == 1
    )


def test_neighbouring_codes_of_another_length_are_no_battery(data):
    rng = np.random.default_rng(2)
    codes = {f"D{i}": rng.integers(1, top + 1, len(data)) for i, top in enumerate((4, 6, 5, 3), 3)}
    assert basis(data.assign(**codes)) == [*RATINGS, *TICKS]


def test_an_item_that_uses_two_points_keeps_its_batterys_type(data):
    data["Q1_3"] = data["Q1_3"].clip(4, 5)
    assert set(bs.column_types(data).type[RATINGS]) == {"rating"}


def test_a_battery_of_amounts_or_counts_gets_one_family():
    rng = np.random.default_rng(3)
    spend = pd.DataFrame(rng.lognormal(3, [0.1, 0.2, 1, 1.2, 0.9], (500, 5)).round(2)).add_prefix("spend_")
    visits = pd.DataFrame(
        rng.poisson(rng.gamma([[50, 50, 1, 1]], [[0.002, 0.02, 3, 5]], (500, 4)))
    ).add_prefix("n")
    families = bs.column_types(spend.join(visits)).family
    assert families.tolist() == ["Amount"] * 5 + ["NegativeBinomial"] * 4


def test_a_customer_base_is_segmented_on_its_measures():
    rng = np.random.default_rng(4)
    n = 400
    customers = pd.DataFrame(
        {
            "Kundennummer": np.arange(n) + 100,
            "Geschlecht": rng.choice(["w", "m"], n),
            "Alter": rng.integers(18, 80, n),
            "Tage": rng.gamma(2, 40, n).round(),
            "Käufe": rng.poisson(rng.gamma(2, 2, n)),
            "Umsatz": rng.lognormal(4, 1, n).round(2),
            "Tarif": rng.choice(["S", "L", "XL"], n),
        }
    )
    assert basis(customers) == ["Tage", "Käufe", "Umsatz"]


def test_customers_who_bought_nothing_and_duplicated_rows_make_no_recodes():
    rng = np.random.default_rng(6)
    buys = rng.random((600, 1)) < 0.6
    measures = np.column_stack(
        [rng.lognormal(4, 1, 600).round(2), 1 + rng.poisson(4, 600), rng.gamma(2, 9, 600)]
    )
    customers = pd.DataFrame(measures * buys, columns=["spend", "orders", "minutes"])
    assert basis(pd.concat([customers, customers[:60]], ignore_index=True)) == list(customers)


def test_a_lower_and_an_upper_bid_are_no_ranking():
    lower = np.random.default_rng(7).integers(1, 5, 400)
    bids = pd.DataFrame(
        {"lower": lower, "upper": lower + 1, "from": list("ab") * 200, "to": list("bc") * 200}
    )
    assert "place" not in set(bs.column_types(bids).type)


def rankings(n=500, items=6, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n, items)).argsort(axis=1) + 1)


def dummies(n=400, **options):
    answers = pd.DataFrame(np.random.default_rng(0).choice(["a", "b", "c", "d"], (n, 4))).add_prefix("q")
    return pd.get_dummies(answers, **options)


def with_recodes():
    noise = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (500, 5))).add_prefix("q")
    return noise.join((noise > 3).astype(int).add_prefix("top_")).assign(q5=6 - noise.q0)


def with_totals():
    noise = pd.DataFrame(
        np.random.default_rng(0).normal(50, 10, (500, 3)).round(1), columns=["food", "drink", "fuel"]
    )
    return noise.assign(all=noise.sum(axis=1), log_food=np.log(noise.food), band=noise.drink // 10 * 10)


def with_none():
    ticks = pd.DataFrame(np.random.default_rng(0).random((600, 6)) < 0.2, columns=FRUIT)
    return ticks.assign(Nothing=~ticks.any(axis=1)).astype(int)


NOISE = {
    "ranks": lambda: rankings().add_prefix("rank"),
    "top three": lambda: rankings(items=8).where(lambda ranks: ranks < 4).add_prefix("Q4_"),
    "ranks in words": lambda: (
        rankings(items=4).map(lambda rank: f"{rank}º lugar").set_axis(FRUIT[:4], axis=1)
    ),
    "who came where": lambda: rankings().map(lambda item: FRUIT[item - 1]).add_prefix("choice "),
    "the first three": lambda: rankings(items=5).iloc[:, :3].add_prefix("pick"),
    "two rankings": lambda: (
        rankings(items=4).join(rankings(items=4, seed=1).add_suffix("b")).set_axis(list("abcdefgh"), axis=1)
    ),
    "dummies": lambda: dummies(dtype=int),
    "dummies less one": lambda: dummies(drop_first=True),
    "dummies with blanks": lambda: dummies().map(lambda ticked: "x" if ticked else None),
    "dummies in words": lambda: (
        dummies().map(lambda ticked: "Sí" if ticked else "No").set_axis(range(16), axis=1)
    ),
    "recodes": with_recodes,
    "totals": with_totals,
    "none of these": with_none,
    "none of these in one cell": lambda: (
        with_none().apply(lambda row: ";".join(row.index[row > 0]), axis=1).to_frame("had")
    ),
}


@pytest.mark.parametrize("layout", NOISE)
def test_random_answers_that_determine_each_other_give_one_segment(layout):
    assert bs.segment(NOISE[layout](), k=range(1, 5), **QUICK).k == 1


@pytest.mark.parametrize("layout", ["ranks", "who came where", "dummies"])
def test_so_they_do_in_a_model_of_named_columns(layout):
    noise = NOISE[layout]()
    search = bs.LatentClass(list(noise.columns)).search(noise, k=range(1, 4), starts=8)
    assert search.best_k == 1
    np.testing.assert_allclose(search[2].predict_proba(noise.iloc[:1]), search[2].membership.iloc[:1])


def test_a_ranking_with_a_few_ties_is_told_from_the_ratings_beside_it(data):
    ranks = rankings(len(data), 5).set_axis(list("vwxyz"), axis=1)
    ranks.iloc[:5, 0] = ranks.iloc[:5, 1]
    table = data[RATINGS[:4]].set_axis(list("abcd"), axis=1).join(ranks)
    assert bs.column_types(table).type.tolist() == ["rating"] * 4 + ["rank"] * 5


@pytest.mark.parametrize("seed", range(10))
def test_ordinary_batteries_are_no_layouts_and_no_recodes(seed):
    data, _ = questionnaire(n=[60, 200, 1500][seed % 3], seed=seed)
    rare = np.random.default_rng(seed).random((len(data), 8)) < 0.03
    data[[f"Q3_{i}" for i in range(8)]] = rare.astype(int)
    data["Q3_none"] = (~rare.any(axis=1)).astype(int)
    table = bs.column_types(data.sort_values([*TICKS, *RATINGS]))
    assert (table.role[[*RATINGS, *TICKS]] == "basis").all() and (table["filter"] == "").all()
    assert not set(table.type[[*RATINGS, *TICKS]]) - {"rating", "binary"}


@pytest.mark.parametrize("separator", [";", ",", ", ", "|"])
def test_ticks_joined_in_one_cell_give_the_same_fit_and_score_a_single_row(data, separator, tmp_path):
    clean = bs.segment(data, k=3, **QUICK)
    joined = joined_ticks(data, separator)
    fit = bs.segment(joined, k=3, **QUICK)
    np.testing.assert_allclose(fit.membership, clean.membership, atol=1e-4)
    fit.save(tmp_path / "fit.nc", respondents=False)
    np.testing.assert_allclose(
        bs.load(tmp_path / "fit.nc").predict_proba(joined.tail(1)), fit.membership.tail(1)
    )
    with pytest.raises(bs.DataError, match="'Q2' is not in the data"):
        fit.predict(joined.drop(columns="Q2"))


@pytest.mark.parametrize(("ticked", "unticked"), [(1, 0), ("x", None), ("Sim", "Não"), (1, 2)])
@pytest.mark.parametrize("answers", [("Yes", "No"), (2, 1), ("Oui", "Non")])
def test_those_who_were_not_asked_a_tick_set_make_no_segment(data, ticked, unticked, answers):
    asked = np.random.default_rng(5).random(len(data)) < 0.7
    data.insert(2, "S3", np.where(asked, *answers))
    gaps = data.assign(**{name: data[name].where(asked) for name in TICKS})
    exported = data.assign(
        **{name: pd.Series([unticked, ticked]).take(data[name] * asked).array for name in TICKS}
    )
    row = bs.column_types(exported).loc["Q2_1"]
    assert (row["filter"], row.filter_answers, row.base) == ("S3", str(answers[0]), asked.sum())
    fit = bs.segment(exported, k=3, **QUICK)
    np.testing.assert_allclose(fit.membership, bs.segment(gaps, k=3, **QUICK).membership, atol=1e-4)
    np.testing.assert_allclose(fit.predict_proba(exported), fit.membership, atol=1e-8)


def test_ticking_nothing_is_an_answer_where_no_filter_explains_it(data):
    data.loc[:60, TICKS] = 0
    data["favourite"] = np.where(data[TICKS].any(axis=1), np.resize(FRUIT, len(data)), None)
    blanks = data.assign(**{name: data[name].where(data[name] == 1) for name in TICKS})
    assert bs.column_types(blanks).base["Q2_1"] == len(data)
    np.testing.assert_allclose(
        bs.segment(blanks, k=3, **QUICK).membership, bs.segment(data, k=3, **QUICK).membership, atol=1e-4
    )


@pytest.mark.parametrize("code", [0, 6, "nicht gefragt"])
def test_a_code_that_fills_a_battery_or_none_of_it_means_not_asked(data, code):
    unasked = pd.Series(np.arange(len(data)) % 5 == 0)
    coded = data.assign(
        **{
            name: data[name].astype(type(code) if code == 0 else object).mask(unasked, code)
            for name in RATINGS
        }
    )
    gaps = data.assign(**{name: data[name].mask(unasked) for name in RATINGS})
    np.testing.assert_allclose(
        bs.segment(coded, k=3, **QUICK).membership, bs.segment(gaps, k=3, **QUICK).membership, atol=1e-4
    )


def test_a_narrowly_filtered_battery_only_describes(data):
    data[TICKS] = data[TICKS].where(data.S2 == 2)
    assert basis(data) == RATINGS
    assert bs.column_types(data).loc["Q2_1", ["filter", "filter_answers"]].tolist() == ["S2", "2"]


@pytest.mark.parametrize(
    ("texts", "stem", "labels"),
    [
        (
            ["Q5. How much? (READ OUT) - Tea", "Q5. How much? (READ OUT) - Green tea"],
            "How much?",
            ["Tea", "Green tea"],
        ),
        (["Wie wichtig? [Preis]", "Wie wichtig? [Marke]"], "Wie wichtig?", ["Preis", "Marke"]),
        (
            ["Thé : aimez-vous cette boisson ?", "Café : aimez-vous cette boisson ?"],
            "aimez-vous cette boisson ?",
            ["Thé", "Café"],
        ),
        (["I like jazz", "I like to dance"], "", ["I like jazz", "I like to dance"]),
    ],
)
def test_labels_lose_the_stem_that_they_share(texts, stem, labels):
    assert split_texts(texts) == (stem, labels)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("S2. Where do you live? Please select one.", "Where do you live?"),
        ("ASK ALL: ¿Cuántos años tiene? [NO LEER]", "¿Cuántos años tiene?"),
        ("Main shop (SHOW CARD B)", "Main shop"),
        ("Income (USD)", "Income (USD)"),
        ("US REGION", "US REGION"),
    ],
)
def test_labels_lose_their_number_and_instructions(text, label):
    assert short_label(text) == label


def test_a_real_export(reference):
    table = bs.column_types(reference / "studies" / "starwars.csv")
    used = table[table.role == "basis"]
    assert used.groupby("question", sort=False).type.agg(["first", "size"]).to_numpy().tolist() == [
        ["ticks", 6],
        ["rank", 6],
        ["rating", 14],
    ]
    assert used.label.iloc[-1] == "Yoda" and used.base.between(830, 840).all()
    assert (table.role[["Gender", "Age", "Education"]] == "profile").all()
