"""What keywords mean, which way a contrast points, and when numbers are labels."""

import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from support import round_trip

import pyquantbio as pqb
from pyquantbio._data import layout
from pyquantbio._design import Request, build
from pyquantbio.errors import InputError

MEANS = {"ko": 1.0, "Mut": 3.0, "WT": 8.0}


def sheet(**columns):
    return pd.DataFrame(columns).rename(index=str)


@pytest.fixture
def obs():
    row = np.arange(24)
    return sheet(
        strain=np.array(["WT", "ko", "Mut"])[row % 3],
        diet=np.array(["fat", "chow"])[row // 3 % 2],
        batch=np.array([1, 2, 4])[row // 8],
        age=np.random.default_rng(0).permutation(np.arange(30, 78, 2)),
        donor=[f"d{number}" for number in row // 6],
    )


def estimates(design, y):
    coefficients = np.linalg.lstsq(design.matrix, y)[0]
    return {contrast.name: pytest.approx(contrast.vector @ coefficients) for contrast in design.contrasts}


@pytest.mark.parametrize(
    ("options", "expected", "pair"),
    [
        ({}, {}, None),
        ({"group": "ko", "reference": "WT"}, {"ko - WT": -7}, ("ko", "WT")),
        ({"groups": ["WT", "ko"]}, {"WT - ko": 7}, ("WT", "ko")),
        ({"groups": ["WT", "ko"], "group": "ko"}, {"ko - WT": -7}, ("ko", "WT")),
        ({"reference": "WT"}, {"ko - WT": -7, "Mut - WT": -5}, None),
        ({"contrasts": "(ko + Mut)/2 - WT"}, {"(ko + Mut)/2 - WT": -6}, None),
        ({"contrasts": ["up = WT - ko", "`Mut`-ko"]}, {"up": 7, "`Mut`-ko": 2}, None),
        ({"contrasts": {"a/b": "WT - Mut"}}, {"a/b": 5}, None),
    ],
)
def test_contrasts_estimate_what_they_say(obs, options, expected, pair):
    y = obs["strain"].map(MEANS) + obs["batch"] ** 2 + obs["age"] / 10
    design = build(obs, Request("strain", fixed=["batch", "age"], **options))
    assert estimates(design, y) == expected
    assert design.pair == pair
    assert (design.joint is None) == (len(expected) == 1)
    means = np.array([MEANS[group] for group in design.groups])
    rest = (means.sum() - means) / (len(means) - 1)
    np.testing.assert_allclose(np.linalg.lstsq(design.matrix, y)[0] @ design.against_rest, means - rest)
    for contrast in design.contrasts:
        if "/2" not in contrast.name:
            assert MEANS[contrast.direction[0]] - MEANS[contrast.direction[1]] == expected[contrast.name]


def test_two_groups_are_one_coefficient_of_the_later_minus_the_first(obs):
    design = build(obs, Request("diet", fixed=["batch", "age"], random="donor"))
    assert design.coefficients == ["(Intercept)", "batch2", "batch4", "age", "dietfat"]
    assert design.contrasts[0].vector.tolist() == [0, 0, 0, 0, 1]
    assert design.contrasts[0].direction == design.pair == ("fat", "chow")
    assert design.text == "batch (3 levels) + age (slope) + diet (2 levels) + (1 | donor) + (1 | donor:diet)"
    assert design.formula == "~ batch + age + diet + (1 | donor) + (1 | donor.diet)"
    assert [term.implied for term in design.random] == [False, True]


@pytest.mark.parametrize("strains", [["WT", "ko"], ["WT", "ko", "Mut"]])
def test_an_interaction_after_its_main_effects_is_the_formulas(obs, strains):
    obs, y = obs[obs["strain"].isin(strains)], np.random.default_rng(0).normal(size=8 * len(strains))
    designs = [
        build(obs, Request("strain:diet", fixed=["strain", "diet"])),
        build(obs, Request(design="~ strain * diet")),
    ]
    found = []
    for design in designs:
        asked = design.contrasts[0].vector[:, None] if design.joint is None else design.joint
        weights = np.linalg.pinv(design.matrix).T @ asked
        found.append(y @ weights if design.joint is None else weights @ np.linalg.pinv(weights))
    np.testing.assert_allclose(*found, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "contrasts", "hypothesis", "df", "groups"),
    [
        ("~ strain + diet", None, "dietfat (fat minus chow)", 1, ["chow", "fat"]),
        ("~ diet + strain", None, "any effect of strain", 2, ["ko", "Mut", "WT"]),
        ("~ 0 + diet + strain", None, "dietfat - dietchow (fat minus chow)", 1, ["chow", "fat"]),
        ("~ 0 + strain:diet", None, "any effect of strain:diet", 5, []),
        ("~ strain * diet + age", None, "any effect of strain:diet", 2, []),
        ("~ 1", None, "(Intercept)", 1, []),
        ("~ diet + age", None, "age", 1, []),
        ("~ ns(age, 3) + diet", "ns(age,3)", "any effect of ns(age, 3)", 3, []),
        ("~ strain * diet", "strainWT:dietfat + dietfat", "strainWT:dietfat + dietfat", 1, []),
        (
            "~ factor(batch)",
            ["factor(batch)4", "(Intercept)"],
            "factor(batch)4, (Intercept)",
            2,
            ["1", "2", "4"],
        ),
    ],
)
def test_a_formula_says_what_it_tests(obs, formula, contrasts, hypothesis, df, groups):
    design = build(obs, Request(design=formula, contrasts=contrasts))
    assert (design.hypothesis, design.groups) == (hypothesis, groups)
    assert (1 if design.joint is None else design.joint.shape[1]) == df
    assert design.against_rest.shape == (len(design.coefficients), len(groups))


RNG = np.random.default_rng(1)


@pytest.mark.parametrize(
    ("values", "is_factor"),
    [
        (np.repeat([1, 2, 4], 4), True),
        ([1.0, 1.0, 2.0, 2.0, 4.0], True),
        (np.repeat([20230105, 20230217, 20240101], 3), True),
        (np.repeat(np.arange(101, 131), 2), True),
        (np.repeat(np.arange(1, 25), RNG.integers(2, 30, 24)), True),
        (np.repeat(RNG.choice(9000, 30) + 1000, RNG.integers(2, 6, 30)), True),
        ([34, 34, 41, 52, 58, 63], False),
        (np.repeat([0, 0.5, 1], 4), False),
        *((RNG.normal(50, 12, n).round(), False) for n in (12, 40, 128, 2000)),
        (RNG.integers(20, 80, 1000), False),
        (RNG.lognormal(8, 0.5, 50_000).round(), False),
    ],
)
def test_repeated_whole_numbers_are_labels_in_keywords_and_a_question_in_formulas(values, is_factor):
    obs = sheet(x=values, group=np.arange(len(values)) % 2 == 0)
    assert ("x" in build(obs, Request("group", fixed="x")).terms.fixed) == is_factor
    assert bool(build(obs, Request("x")).groups) == is_factor
    assert build(obs, Request("group", fixed="numeric(x)")).text.startswith("x (slope)")
    assert build(obs, Request("group", fixed="factor(x)")).text.startswith(f"x ({len(set(values))} levels)")
    assert build(obs, Request(design="~ numeric(x) * group")).coefficients[1] == "x"
    if is_factor:
        with pytest.raises(InputError, match=r"Write factor\(x\) or numeric\(x\)"):
            build(obs, Request(design="~ x + group"))
    else:
        assert build(obs, Request(design="~ x + group")).coefficients == ["(Intercept)", "x", "groupTRUE"]


def test_a_donors_age_is_a_slope_however_many_cells_repeat_it():
    donor = np.repeat(np.arange(6), 50)
    obs = sheet(donor=donor, age=np.array([31, 44, 47, 52, 60, 71])[donor], ill=donor % 2 == 0)
    assert list(build(obs, Request("ill", fixed="age", random="donor")).terms.covariates) == ["age"]
    assert build(obs, Request(design="~ age + ill + (1 | donor)")).text.startswith("age (slope)")
    obs["n_genes"] = np.random.default_rng(0).binomial(2000, 0.5, 300)
    assert Request("ill", fixed=["age", "n_genes"], random="donor").labels(obs) == ["ill", "donor"]


def test_a_groupby_of_measurements_is_a_slope(obs):
    design = build(obs, Request("age", fixed="diet"))
    assert estimates(design, 3 * obs["age"]) == {"age": 3}
    with pytest.raises(InputError, match=r"'age' holds measurements.*factor\(age\)"):
        _ = design.terms
    assert build(obs.astype({"batch": float}), Request("batch", group=4, reference=1)).pair == ("4.0", "1.0")


def test_a_stored_request_keeps_its_direction_after_a_trip_through_h5ad(obs, tmp_path):
    obs = obs[obs["strain"] != "Mut"]
    stored = json.dumps(Request("strain", fixed=iter(["batch"])).settled(obs).stored())
    later = round_trip(ad.AnnData(obs=obs), tmp_path).obs
    assert list(later["strain"].cat.categories) == ["WT", "ko"]
    assert (
        build(later, Request(**json.loads(stored))).pair == build(obs, Request("strain")).pair == ("WT", "ko")
    )


@pytest.mark.parametrize("layout_name", ["LOOPREPOUT", "REFREPOUT"])
@pytest.mark.parametrize(
    "options",
    [
        {"groupby": "target", "group": "T3", "reference": "T1"},
        {"groupby": "target", "contrasts": "T3 - T1"},
        {"design": "~ 0 + target", "contrasts": "targetT3 - targetT1"},
    ],
)
def test_m_values_have_a_design_of_full_rank(layout_name, options):
    obs = pqb.datasets.simulate_design(layout_name, n_genes=5, rng=0).obs
    slides, design = layout.slides(obs), build(obs, Request(**options))
    assert [term.name for term in design.random] == ["array", "dye"]
    y = obs["target"].astype(str).map({"T1": 1, "T2": 2, "T3": 7, "T4": 5}).fillna(4).to_numpy()
    ratios = design.differences(slides.red, slides.green)
    assert list(estimates(ratios, y[slides.red] - y[slides.green]).values()) == [6]
    assert ratios.matrix.shape[1] == np.linalg.matrix_rank(ratios.matrix) == obs["target"].nunique() - 1


def test_the_dye_is_the_intercept_of_m_values_and_unlinked_groups_are_refused():
    obs = sheet(array=np.repeat(list("uvwxyz"), 2), dye=["Cy3", "Cy5"] * 6, target=list("abbaabcddccd"))
    slides = layout.slides(obs)
    design = build(obs, Request("target", "b", "a", fixed="dye")).differences(slides.red, slides.green)
    assert design.coefficients[0] == "dyeCy5"
    assert design.matrix[:, 0].tolist() == [1] * 6
    with pytest.raises(InputError, match="No chain of slides links 'c' to 'a'"):
        _ = build(obs, Request("target", "c", "a")).differences(slides.red, slides.green).contrasts


def test_batches_1_2_and_4_are_taken_out_whole():
    rng, batch = np.random.default_rng(0), np.array([1, 1, 1, 2, 4, 4, 1, 2, 2, 2, 4, 4])
    values = rng.normal(8, 0.2, (12, 300)) + rng.normal(0, 1.5, (5, 300))[batch]
    values[6:, :15] += 2
    adata = ad.AnnData(values, obs=sheet(condition=np.repeat(["ctrl", "trt"], 6), seq_batch=batch))
    called = {}
    for fixed in ("seq_batch", "numeric(seq_batch)"):
        pqb.tl.limma(adata, "condition", fixed=fixed, random=[])
        called[fixed] = set(pqb.get.results(adata).query("`adj.P.Val` < 0.01").index.astype(int))
    assert called["seq_batch"] == set(range(15))
    assert len(called["numeric(seq_batch)"]) < 12
