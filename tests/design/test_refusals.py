"""Any text gives a design or one line that names the cause. Nothing is run, and limits refuse quickly."""

import re
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyquantbio._design import Request, build
from pyquantbio.errors import InputError

ROW = np.arange(24)
HOSTILE = 'x"); system("touch y'
OBS = pd.DataFrame(
    {
        "group": np.array(["A", "B", "C"])[ROW % 3],
        "sex": np.array(["f", "m"])[ROW // 3 % 2],
        "donor": [f"d{number}" for number in ROW % 6],
        "site": np.array(["north", "north", "south"])[ROW % 3],
        "day": np.array([0, 1, 7, 7])[ROW // 6],
        "age": np.random.default_rng(0).permutation(ROW) + 20,
        "study": "one",
        "flat": 2.5,
        "row": ROW.astype(str),
        HOSTILE: np.array(["`", "\\", "')"])[ROW // 8],
    }
).rename(index=str)


def whole_design(obs=OBS, **options):
    design = build(obs, Request(**options))
    _ = design.contrasts, design.joint, design.against_rest, design.text, design.formula
    return design


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ grup", "No column is named 'grup'. Did you mean 'group'"),
        ("~ bs(age, 3)", "No function is named 'bs'"),
        ("~ system(age)", "No function is named 'system'"),
        ("~ .", r"No column is named '\.'"),
        ("y ~ group", "has a left side"),
        ("~ group +", "ends too soon"),
        ("~ (group", "ends too soon"),
        ("~ group sex", "cannot be read at 'sex'"),
        ("~ group; q()", "cannot be read at ';'"),
        ("~ 0", "no term to test"),
        ("~ 2 + group", "The number 2 is no term"),
        ("~ group^sex", r"\^ takes a whole number"),
        ("~ log(age + 1)", r"log\(\) is written like log\(dose\)"),
        ("~ log(group)", "'group' holds labels"),
        ("~ log(day)", r"log\(day\) has no finite value in row '0', where 'day' is 0"),
        ("~ ns(age)", r"like ns\(time, 3\)"),
        ("~ ns(age, knots = 3)", "needs df"),
        ("~ poly(age, 2.5)", "needs degree"),
        ("~ poly(day, 3)", r"too few distinct values for poly\(day, 3\)"),
        ("~ ns(day, 2) + day", r"Write factor\(day\) or numeric\(day\)"),
        ("~ study + group", "'study' has only one level, 'one'"),
        (
            "~ donor + group",
            "not of full rank: in the term 'group', 'groupB' cannot be told apart from 'donor'",
        ),
        ("~ flat + group", "not of full rank: in the term 'flat'"),
        ("~ group:sex", "not of full rank: in the term 'group:sex'"),
        ("~ 0 + site:group", "in the term 'site:group', no row informs 'sitesouth:groupA'"),
        ("~ row", "24 samples .* leave no replicates"),
        ("~ group + (age | donor)", r"Write \(age \|\| donor\)"),
        ("~ group + (0 + sex | donor)", r"Write \(1 \| donor:sex\)"),
        ("~ group + (1 | log(age))", "A random term is written like"),
        ("~ group * (1 | donor)", "A random term is added"),
        ("~ group + 1 | donor", "A random term stands in brackets"),
        ("~ group + (1 | donor | site)", "A random term is written like"),
    ],
)
def test_a_formula_is_refused_by_name(formula, message):
    with pytest.raises(InputError, match=message) as caught:
        whole_design(design=formula)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groupby": None}, "Say what to test"),
        ({"design": "~ group"}, "design= cannot go with groupby="),
        ({"groupby": "~ group"}, "use design="),
        ({"fixed": "log(age)"}, "use design="),
        ({"contrasts": "B - A", "group": "B"}, "contrasts= cannot go with"),
        ({"group": "B"}, 'Say which to compare with, such as reference="A"'),
        ({"group": "B", "reference": "B"}, "both 'B'"),
        ({"group": "b", "reference": "A"}, "Did you mean 'B'"),
        ({"contrasts": "B - D"}, "No group is named 'D'"),
        ({"contrasts": "B + C - A"}, "add up to 1, not to 0"),
        ({"contrasts": "B - B"}, "must be a sum of groups"),
        ({"contrasts": "B * A"}, "may only add and subtract"),
        ({"contrasts": "(B - A)/0"}, "divides by zero"),
        ({"contrasts": "mean(B) - A"}, "calls 'mean'"),
        ({"contrasts": ["x = B - A", "x = C - A"]}, "Two contrasts are named 'x'"),
        ({"contrasts": [[1, -1, 0]]}, "takes text"),
        ({"groupby": "day", "contrasts": "7 - 1"}, "A name that is a number needs backticks"),
        ({"groupby": "numeric(day)", "reference": 0}, "is a slope"),
        (
            {"fixed": "site", "contrasts": "C - A"},
            "'C - A' cannot be estimated: 'group' .* apart from 'site'",
        ),
        ({"fixed": "site"}, "'group' cannot be estimated: .* apart from 'site'"),
        ({"groupby": "site:group", "fixed": ["site", "group"]}, "apart from its main effects"),
        ({"groupby": "flat"}, "'flat' does not vary"),
    ],
)
def test_keywords_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        whole_design(**{"groupby": "group"} | options)


def test_what_a_confounded_design_can_still_estimate():
    design = whole_design(groupby="group", fixed=["site", "study"], group="B", reference="A")
    assert design.coefficients == ["(Intercept)", "sitesouth", "groupB"]
    assert build(OBS, Request("group", fixed="site")).terms.tested == ["A", "B", "C"]


def test_a_fixed_term_that_adds_nothing_is_named():
    with pytest.warns(match="'site' adds nothing to the terms before it"):
        design = whole_design(groupby="age", fixed=["group", "site"])
    assert design.coefficients == ["(Intercept)", "groupB", "groupC", "age"]


WIDE = pd.DataFrame({f"x{i}": np.arange(10_000) // (i + 1) + 0.5 for i in range(12)}).rename(index=str)
ALL_TWELVE = " + ".join(WIDE)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "x0 + " * 10**6 + "x1"}, "limit of 10,000 characters"),
        ({"design": "(" * 4000 + "x0" + ")" * 4000}, "limit of 20 nested"),
        ({"design": "-" * 9000 + "x0"}, "limit of 20 nested"),
        ({"design": f"({ALL_TWELVE})^1e300"}, "limit of 200 terms"),
        ({"design": ALL_TWELVE.replace("+", "*")}, "limit of 200 terms"),
        ({"design": "x0" + f" + ({' + '.join(list(WIDE)[:7])})^7" * 200}, "not of full rank"),
        ({"design": f"x0 + ({ALL_TWELVE} || ({ALL_TWELVE})^2)"}, "limit of 20 random terms"),
        ({"design": "factor(x1) * factor(x2) * factor(x3)"}, "limit of 2,000 coefficients"),
        ({"design": "ns(x0, 1e9)"}, "from 1 to 20"),
        ({"groupby": "factor(x0)"}, "10,000 groups; the limit is 2,000"),
        ({"groupby": "x0", "fixed": ["x1"] * 10**5}, "limit of 200 terms"),
        ({"groupby": "factor(x11)", "reference": 0.5}, "contrasts are past the limit of 200"),
        ({"design": "x0", "contrasts": ["x0"] * 10**5}, "contrasts are past the limit of 200"),
        ({"design": "x0", "contrasts": " " * 10**6 + "x0 + " * 10**4}, "limit of 10,000 characters"),
    ],
)
def test_limits_refuse_quickly(options, message):
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        whole_design(WIDE, **options)
    assert time.process_time() - start < 2


SIGNS = [*"+-*/:^|~(),=` .\n\\'\"$@[{;#\0", "||", "%in%", "0", "1", "2", "0.5", "1e999", "df", "é"]
FUNCTIONS = ["factor", "numeric", "log", "scale", "ns", "poly", "eval", "__import__"]
COLUMNS = [*OBS.columns[:-1], f"`{HOSTILE}`"]


def texts(names):
    """Anything at all, tokens in any order, and well-formed expressions."""
    expressions = st.recursive(
        st.sampled_from([*names, *names, "0", "1", "2"]),
        lambda inner: st.one_of(
            st.builds("{} {} {}".format, inner, st.sampled_from([*"+++-*/:^|", "||", "%in%"]), inner),
            st.builds(
                "{}({}{})".format,
                st.sampled_from(["", "", "-", *FUNCTIONS]),
                inner,
                st.sampled_from(["", "", ", 2"]),
            ),
        ),
        max_leaves=6,
    )
    return st.text() | st.lists(st.sampled_from([*SIGNS, *FUNCTIONS, *names])).map("".join) | expressions


def check_any(**options):
    try:
        design = whole_design(**options)
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
        return
    assert np.linalg.matrix_rank(design.matrix) == len(design.coefficients)
    assert all(np.isfinite(contrast.vector).all() and contrast.vector.any() for contrast in design.contrasts)
    assert design.contrasts or design.joint.shape[1] > 1
    # What R is given has only the table's plain names and a few known functions.
    assert re.fullmatch(r"[~+:|(), A-Za-z0-9_.-]*", design.formula)
    assert set(re.findall(r"([\w.]+)\(", design.formula)) <= set(FUNCTIONS[2:6])
    assert set(re.findall(r"[A-Za-z][\w.]*+(?!\()", design.formula)) <= set(design.in_r.table)


@pytest.mark.filterwarnings("error", "ignore:.*adds nothing")
@settings(max_examples=400)
@given(texts(COLUMNS))
def test_any_formula(text):
    check_any(design=text)
    check_any(groupby="group", fixed=text)


@pytest.mark.filterwarnings("error")
@settings(max_examples=300)
@given(texts(["A", "B", "C", "groupB", "age", "groupB:age", "(Intercept)"]))
def test_any_contrast(text):
    check_any(groupby="group", contrasts=text)
    check_any(design="~ group * age", contrasts=text)
