"""A later wave that means the same scores the same, and one that was recoded is refused, however it is scored."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import bayesseg as bs
from bayesseg.base.record import to_record
from bayesseg.results.streaming import scored_pieces
from tests.support.waves import MEASURES, RATINGS, TICKS, WavePopulation, recodings

WORDS = {1: "Gar nicht", 2: "Kaum", 3: "Teils", 4: "Eher", 5: "Völlig"}
REGIONS = {1: "Nord", 2: "Süd", 3: "Ost", 4: "West"}
KINDS = ["latent", "merged", "loaded", "centroids", "hierarchy", "tree", "consensus", "tool", "bridge"]


def labelled(frame, labels):
    """As an SPSS file is read."""
    frame = frame.copy()
    for name, words in labels.items():
        frame[name] = pd.Categorical(frame[name].map(words), list(words.values()), ordered=name != "region")
    frame.attrs["codes"] = {
        name: {word: code for code, word in words.items()} for name, words in labels.items()
    }
    return frame


def lca(data, families, **options):
    return bs.LatentClass(families, **options).fit(data, k=2, starts=2, method="em")


def heard(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call()
    return result, [each.message.notice for each in caught if each.category is bs.SegmentationWarning]


def outcome(call):
    try:
        return np.asarray(call()).round(9).tolist()
    except bs.DataError as error:
        return str(error)


@pytest.fixture(scope="module")
def population():
    return WavePopulation.draw(np.random.default_rng(3), points=5)


@pytest.fixture(scope="module")
def bare(population):
    wave = population.wave(np.random.default_rng(4), 500)
    share = (40 + 8 * wave["q2"].fillna(3) + wave["age"] % 10).round()
    return wave.assign(id=np.arange(500), share=share)


@pytest.fixture(scope="module")
def study(bare):
    labels = {"region": REGIONS} | dict.fromkeys(RATINGS[4:], WORDS)
    return labelled(bare, labels).assign(share=bare["share"].map("{:.0f}%".format))


@pytest.fixture(scope="module")
def scorers(study, tmp_path_factory):
    numbers = [bs.Gaussian(["age", "price", "share"]), bs.Amount(["spend"]), bs.Poisson(["visits"])]
    columns = [*RATINGS, *TICKS, *MEASURES, "share", "region"]
    path = tmp_path_factory.mktemp("waves") / "model.nc"
    with warnings.catch_warnings(action="ignore"):
        model = bs.LatentClass([bs.Ordinal(RATINGS), bs.Categorical([*TICKS, "region"]), *numbers], id="id")
        latent = model.fit(study, k=3, starts=2, method="em")
        latent.save(path, respondents=False)
        centroids = bs.KCentroids(columns, id="id").fit(study, k=3, starts=2)
        targeted = study.assign(group=latent.labels.to_numpy())
        return {
            "latent": latent,
            "merged": latent.merge([2, 3]),
            "loaded": bs.load(path),
            "centroids": centroids,
            "hierarchy": bs.Hierarchical(columns, id="id").fit(study, k=3),
            "tree": bs.Chaid("group", columns, id="id", categorical=["group"]).fit(targeted),
            "consensus": bs.Ensemble.combine([latent, centroids], k=3),
            "tool": bs.typing_tool(
                latent, questions=5, longest=5, folds=2, include=["q1", "q5", "t1", "spend", "share"]
            ),
            "bridge": bs.bridge(latent, study, on="id", columns=columns, model="linear"),
        }


def equivalents(study, bare, rng):
    """Each is a random mix of other ways to write the same answers."""
    ticks = [
        lambda x: x.where(x == 1),
        lambda x: x.map({1: "Yes", 0: "No"}),
        lambda x: x.map({1: "x"}),
        lambda x: x.astype(bool),
    ]
    for write in ticks:
        wave = study.assign(**{name: write(study[name]) for name in TICKS})
        wave["share"] = bare["share"] / rng.choice([1, 100])
        if rng.random() < 0.5:
            wave = wave.assign(**{name: bare[name] for name in [*RATINGS, "region"]})
            wave.attrs = {}
        else:
            wave = labelled(wave, dict.fromkeys(RATINGS[:4], WORDS))
        yield wave[rng.permutation(wave.columns)]
    yield pd.DataFrame(bare.to_dict("list")).assign(share=bare["share"] / 100).astype("str")


@pytest.mark.parametrize("kind", KINDS)
def test_copies_give_equal_segments_or_a_refusal(scorers, study, bare, kind):
    scorer = scorers[kind]
    own = scorer.predict_proba(study)
    if kind in ("latent", "merged", "centroids"):
        np.testing.assert_allclose(own, scorer.membership, atol=1e-6)
    for wave in equivalents(study, bare, np.random.default_rng(KINDS.index(kind))):
        np.testing.assert_allclose(scorer.predict_proba(wave), own, atol=1e-9)
    for name, recode in recodings(5).items():
        scored = outcome(lambda recode=recode: scorer.predict_proba(recode(bare)))
        assert isinstance(scored, str) or np.allclose(scored, own, atol=1e-6), name


@pytest.mark.parametrize("kind", ["latent", "centroids", "tool", "bridge"])
def test_drift_and_subgroups_are_scored(scorers, population, bare, kind):
    rng = np.random.default_rng(5)
    waves = [population.wave(rng, n, drift=True).assign(share=60) for n in (1, 30, 2000)]
    segment = scorers["latent"].labels.to_numpy()
    waves += [bare[segment == 3], bare[bare["q1"] >= 4], bare[bare["t1"] == 1], bare[bare["spend"] > 100]]
    for wave in waves:
        assert len(scorers[kind].predict(wave)) == len(wave)


@pytest.mark.parametrize("kind", ["latent", "loaded", "centroids", "bridge"])
def test_a_wild_value_is_a_gap(scorers, bare, kind):
    for name, value in [("age", 1985), ("age", -1), ("age", np.inf), ("visits", 4000), ("q1", 55), ("q1", 9)]:
        scored, notices = heard(
            lambda name=name, value=value: scorers[kind].predict_proba(bare[:1].assign(**{name: value}))
        )
        np.testing.assert_allclose(scored, scorers[kind].predict_proba(bare[:1].assign(**{name: np.nan})))
        assert [notice.counts[0].number for notice in notices if notice.counts] == [1]


def test_an_age_of_99_is_data_unless_a_crowd_has_it(scorers, bare):
    fit = scorers["latent"]
    assert not np.allclose(*(fit.predict_proba(bare[:1].assign(age=age)) for age in (99, np.nan)))
    with pytest.raises(bs.DataError, match="'age' has a crowd at 99"):
        fit.predict(bare.assign(age=bare["age"].mask(bare.index < 40, 99)))


def test_codes_for_no_answer_are_gaps_unless_they_are_most_of_a_column(scorers, bare):
    fit = scorers["latent"]
    coded, blank = (bare.assign(age=bare["age"].mask(bare.index < 150, code)) for code in (9999, np.nan))
    np.testing.assert_allclose(fit.predict_proba(coded), fit.predict_proba(blank))
    with pytest.raises(bs.DataError, match="codes for no answer"):
        fit.predict(coded[:200])


def test_one_message_covers_a_battery_and_its_remedy_works(scorers, bare):
    wave = recodings(5)["all ratings reversed"](bare)
    with pytest.raises(bs.DataError) as caught:
        scorers["centroids"].predict(wave)
    assert len(caught.value.faults) == 1 and f".trusting({RATINGS})" in str(caught.value)
    assert len(scorers["centroids"].trusting(RATINGS).predict(wave)) == len(wave)


def test_pieces_and_partitions_change_nothing(scorers, bare):
    dask = pytest.importorskip("dask.dataframe")
    fit, bare = scorers["loaded"], bare[:120]
    waves = [
        bare.assign(share=bare["share"] / 100, **{name: bare[name].where(bare[name] == 1) for name in TICKS}),
        bare.assign(
            age=bare["age"].mask(bare.index < 21, 999), region=bare["region"].mask(bare.index < 25, 30)
        ),
        bare.assign(region=bare["region"].mask(bare.index < 70, 30)),
        bare.assign(q1=bare["q1"] - 1),
    ]
    for wave in waves:
        whole = outcome(lambda wave=wave: fit.predict_proba(wave))
        pieces = [wave[:1], wave[1:25], wave[25:]]
        in_pieces = scored_pieces(fit, lambda pieces=pieces: (piece.copy() for piece in pieces))
        assert outcome(lambda in_pieces=in_pieces: pd.concat(each for _, each in in_pieces)) == whole
        lazy = fit.predict_proba(dask.from_pandas(wave, npartitions=5))
        assert outcome(lazy.compute) == whole


def test_ticks_come_back_as_yes_and_no(bare):
    blanks = bare[TICKS].where(bare[TICKS] == 1)
    fit = lca(blanks, [bs.Categorical(TICKS)])
    for wave in (bare[TICKS], bare[TICKS].map({1: "Yes", 0: "No"}.get)):
        np.testing.assert_allclose(fit.predict_proba(wave), fit.membership)
    with pytest.raises(bs.DataError, match="yes and no"):
        fit.predict(2 - bare[TICKS])


def test_real_gaps_in_boxes_stay_gaps(bare):
    fit = lca(bare[TICKS], [bs.Categorical(TICKS)])
    owners = bare.loc[bare["t1"] == 1, TICKS].astype(float)
    owners.iloc[:3, 0] = np.nan
    without = fit.predict_proba(owners[:3].drop(columns="t1"), partial=True)
    np.testing.assert_allclose(fit.predict_proba(owners)[:3], without)


def test_blanks_that_may_be_no_or_not_asked_are_refused(bare):
    boxes = bare[TICKS].mask(bare["q1"] > 3)
    with pytest.raises(bs.DataError, match="both for no and"):
        lca(boxes, [bs.Categorical(TICKS)]).predict(boxes.where(boxes == 1))


def test_a_labelled_code_stays_missing_without_its_label(bare):
    data = bare[["age", "price"]].assign(age=bare["age"].mask(bare.index < 20, 99))
    plain = data.copy()
    data.attrs["codes"] = {"age": {"Keine Antwort": 99}}
    fit = lca(data, [bs.Gaussian(["age", "price"])])
    np.testing.assert_allclose(fit.predict_proba(plain[:1]), fit.predict_proba(plain[:1].assign(age=np.nan)))
    np.testing.assert_allclose(fit.predict_proba(plain), fit.membership)


def test_numbered_labels_with_other_codes_are_told_from_them(bare):
    codes = bare[RATINGS]
    fit = lca(
        labelled(codes, {name: {i: str(i - 1) for i in WORDS} for name in RATINGS}), [bs.Ordinal(RATINGS)]
    )
    for wave in (codes, codes - 1):
        np.testing.assert_allclose(fit.predict_proba(wave), fit.membership)
    _, notices = heard(lambda: fit.predict(pd.DataFrame(2, [0], RATINGS)))
    assert {notice.code for notice in notices} == {"codes_or_labels"}


def test_a_shared_model_holds_nobodys_answer_and_still_knows_their_code(bare, tmp_path):
    codes = bare[["region", "spend", *TICKS]].copy()
    codes.loc[0, ["region", "spend"]] = 5, 7654.25
    fit = lca(
        labelled(codes, {"region": REGIONS | {5: "Hinterzarten"}}),
        [bs.Categorical(["region", *TICKS]), bs.Amount(["spend"])],
    )
    fit.save(tmp_path / "model.nc", respondents=False)
    shared = bs.load(tmp_path / "model.nc")
    record = json.dumps(to_record(shared.roles, {}))
    assert "Hinterzarten" not in record and "7654" not in record
    np.testing.assert_allclose(shared.predict_proba(codes), fit.membership, atol=1e-6)


def test_similar_spellings_are_quoted_only_in_the_personal_part(bare):
    data = bare[TICKS].assign(pet=["cat", "dog"] * 249 + ["my Rex", "my Rex."])
    (notice,) = [
        each for each in lca(data, [bs.Categorical(list(data))]).warnings if each.code == "similar_spellings"
    ]
    assert "Rex" in notice and "Rex" not in notice.impersonal()


def lists(frame, names, separator):
    return frame[TICKS].apply(lambda row: separator.join(np.array(names)[row == 1]) or None, axis=1)


DRINKS = ["Thé vert", "Café", "Lait", "Jus", "Eau"]


def test_a_prepared_fit_scores_raw_and_prepared_waves(study, bare, tmp_path):
    def extended(frame):
        return frame.assign(
            had=lists(bare, DRINKS, ";"), pet=bare["q8"].map({1: "cat", 2: "cat", 3: "dog", 4: 99})
        )

    raw = extended(study)
    recipe = {"top_box": RATINGS[:6], "no_answer": ["pet"], "combine": {"any": TICKS[:2]}, "split": ["had"]}
    prepared = bs.prepare(raw, **recipe, missing={"pet": [99]})
    columns = [*RATINGS[:6], "pet", "any", *(f"had: {drink}" for drink in DRINKS)]
    fit = lca(prepared[columns], [bs.Categorical(columns)])
    fit.save(tmp_path / "model.nc")
    for model in (fit, bs.load(tmp_path / "model.nc")):
        for wave in (raw, extended(bare), prepared, pd.DataFrame(prepared.to_dict("list"))):
            for rows in (slice(None), slice(7, 8), slice(20, 23)):
                np.testing.assert_allclose(model.predict_proba(wave[rows]), fit.membership[rows])
    with pytest.raises(bs.DataError, match="holds other answers"):
        fit.predict(bs.prepare(raw, **recipe, boxes=1, missing={"pet": [99]}))
    for change in (bare["q1"] - 1, bare["q1"] + 1, 6 - bare["q1"]):
        with pytest.raises(bs.DataError, match="'q1'"):
            fit.predict(raw.assign(q1=change))


def test_the_top_box_of_a_few_is_that_of_their_battery():
    few = pd.DataFrame({"a": [5, 2, 4, 1], "b": [4, 3, 2, 3]})
    boxed, notices = heard(lambda: bs.prepare(few, top_box=["a", "b"]))
    assert boxed["b"].tolist() == [1, 0, 0, 0] and [each.code for each in notices] == ["top_box_guessed"]


def test_a_tick_list_is_never_read_as_all_unticked(bare):
    layout = bs.TickList("had", DRINKS, ";")
    fit = lca(
        pd.DataFrame({"had": lists(bare, DRINKS, ";")}), [bs.Categorical(layout.derived)], layouts=[layout]
    )
    for separator in ("|", ", ", " / ", " "):
        wave = pd.DataFrame({"had": lists(bare, DRINKS, separator)})
        np.testing.assert_allclose(fit.predict_proba(wave), fit.membership)
    for names in (list("12345"), ["Tee", "Kaffee", "Milch", "Saft", "Wasser"]):
        wave = pd.DataFrame({"had": lists(bare, names, ";")}).dropna()
        for rows in (1, 200):
            with pytest.raises(bs.DataError, match="cannot place"):
                fit.predict(wave[:rows])


def test_dummies_podiums_and_filters_are_as_strict_as_columns(bare):
    rng = np.random.default_rng(6)
    dummies = pd.get_dummies(bare["region"], prefix="r", dtype=int)
    places = pd.DataFrame(rng.random((500, 4)).argsort(axis=1)[:, :2] + 1, columns=["first", "second"])
    asked = (bare["q3"] > 2).astype(int)
    codes = pd.concat([dummies, places, bare[TICKS].mul(asked, axis=0)], axis=1).assign(user=2 - asked)
    data = labelled(codes, {"first": REGIONS, "second": REGIONS, "user": {1: "Oui", 2: "Non"}})
    podium = bs.Podium("rank", ["first", "second"], list(REGIONS.values()))
    layouts = [
        bs.Dummies("area", list(dummies), list("NSEW")),
        podium,
        bs.Filter(TICKS, "user", answers=["Oui"]),
    ]
    fit = lca(data, [bs.Categorical(["area", *TICKS]), bs.Ranking(podium.derived)], layouts=layouts)
    for wave in (codes, codes.assign(**dummies.where(dummies == 1))):
        np.testing.assert_allclose(fit.predict_proba(wave), fit.membership)
    for change in (dummies + 1, places - 1, places.astype("str") + "e", {"user": asked + 1}, {"user": "Ja"}):
        with pytest.raises(bs.DataError):
            fit.predict(codes.assign(**change))
    with pytest.raises(bs.DataError, match="'user' is not in"):
        fit.predict(codes.drop(columns="user"))


def test_ranks_from_the_other_end_are_refused():
    utility = np.random.default_rng(7).gumbel(size=(300, 4)) + np.array([1.5, 0.5, 0, -1])
    ranks = pd.DataFrame((-utility).argsort(axis=1).argsort(axis=1) + 1, columns=list("abcd"))
    fit = lca(ranks, [bs.Ranking(list("abcd"))])
    for wave in (5 - ranks, ranks - 1):
        with pytest.raises(bs.DataError):
            fit.predict(wave)


def test_a_model_of_an_spss_file_scores_a_csv_of_its_codes(bare, tmp_path):
    import pyreadstat

    codes = bare[[*RATINGS, "age"]].fillna(6).assign(age=bare["age"].mask(bare.index < 4, 99))
    pyreadstat.write_sav(
        codes,
        tmp_path / "study.sav",
        variable_value_labels={name: {1: "Jamais", 5: "Toujours", 6: "NSP"} for name in RATINGS},
        variable_measure=dict.fromkeys(RATINGS, "ordinal"),
        missing_ranges={"age": [{"lo": 97, "hi": 99}]} | {name: [6] for name in RATINGS},
    )
    data = bs.read(tmp_path / "study.sav")
    for fit in (lca(data, list(data)), bs.KCentroids(list(data)).fit(data, k=2, starts=2)):
        fit.save(tmp_path / "model.nc", respondents=False)
        scored, notices = heard(lambda: bs.load(tmp_path / "model.nc").predict_proba(codes))
        np.testing.assert_allclose(scored, fit.membership, atol=1e-6)
        assert notices == []


def test_a_prepared_list_remembers_its_gaps_and_the_options_left_out(bare):
    raw = pd.DataFrame({"had": lists(bare, DRINKS, ";").fillna("Aucun").mask(bare.index < 30, "Refus")})
    prepared = bs.prepare(raw, split={"had": DRINKS[:3]}, missing=["Refus"])
    fit = lca(prepared, [bs.Categorical(list(prepared))])
    np.testing.assert_allclose(fit.predict_proba(raw), fit.membership)


def test_a_mistyped_price_is_refused_and_a_rise_is_not():
    rng = np.random.default_rng(8)
    tasks = pd.DataFrame({"id": np.arange(600) // 6, "task": np.arange(600) // 2, "chosen": [1, 0] * 300})
    tasks["price"] = rng.choice([2, 4, 6], 600)
    fit = bs.LatentClass([bs.Choice(["price"])]).fit(tasks=tasks, k=1, method="em")
    assert len(fit.predict(tasks=tasks.assign(price=tasks["price"] * 1.1, task=tasks["task"] + 9000))) == 100
    for price in (tasks["price"] * 100, tasks["price"].mask(tasks.index == 5, 400)):
        with pytest.raises(bs.DataError, match="'price'"):
            fit.predict(tasks=tasks.assign(price=price))
