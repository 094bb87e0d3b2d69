import pytest

from tamcli.effects.registry import EFFECTS
from tamcli.errors import SpecError
from tests.effects.tools import compiled, forecast


@pytest.mark.parametrize(
    ("text", "blamed", "words"),
    [
        ("rfb(x)", "rfb", "Did you mean 'rbf'?"),
        ("rbf(x, n_centres=5)", "n_centres", "Did you mean 'n_centers'?"),
        ("rbf(x, nu=2)", "2", "0.5, 1.5, 2.5"),
        ("rbf(x, gamma=0)", "0", "greater than 0"),
        ("rbf(x, x)", "x", "given twice"),
        ("rbf(x, colour)", "colour", "a category"),
        ("rbf()", "rbf()", "needs a variable"),
        ("n(x, act='tahn')", "'tahn'", "Did you mean 'tanh'?"),
        ("n(x, others='u|prices')", "prices", "Did you mean 'price'?"),
        ("n(x, others='u|price')", "price", "would leak"),
        ("n(x, others=u)", "u", "others='a|b'"),
        ("n(x, seed=-1)", "-1", "greater than or equal to 0"),
        ("n(x, n_neurons=4000, n_hidden_layers=3)", "3", "32,000,000 weights"),
        ("s(x, u)", "u", "te(a, b)"),
        ("s(x, k=1e9)", "1e9", "less than or equal to 5000"),
        ("s(x, k=2.5)", "2.5", "integer"),
        ("s(x, k=True)", "True", "integer"),
        ("s(x, 5, k=6)", "k", "given twice"),
        ("s(x, k=1, deg=1)", "s(x, k=1, deg=1)", "Raise k"),
        ("s(x, extrapolate='linaer')", "'linaer'", "Did you mean 'linear'?"),
        ("s(x, ap=1e999)", "1e999", "finite"),
        ("f(x, m=1e9)", "1e9", "less than or equal"),
        ("f(x, period=(0, 1))", "(0, 1)", "cyclic=True"),
        ("f(x, cyclic=True, period=7)", "7", "(low, high)"),
        ("p(x, deg=0)", "0", "greater than or equal to 1"),
        ("w(x, n_scales=10, n_locations=900)", "900", "9,000 columns"),
        ("t(x, max_depth=40)", "40", "less than or equal to 12"),
        ("t(x, u, v, g, max_depth=12)", "12", "12,800 columns"),
        ("t(x, n_trees=1000)", "1000", "6,000 columns"),
        ("t(x, max_leaves=500)", "500", "25,000 columns"),
        ("t(x, split_strategy='quantiles')", "'quantiles'", "Did you mean 'quantile'?"),
        ("lt(x, slope=price)", "price", "would leak"),
        ("lt(x, slope=3)", "3", "not a variable"),
        ("lt(x, max_leaves=4000)", "4000", "8,000 columns"),
        ("lt(x, split=u)", "split", "no argument"),
        ("phys(x, basis='splines')", "'splines'", "Did you mean 'spline'?"),
        ("phys(x, D2=0)", "0", "no equation"),
        ("phys(x, D3=1)", "D3", "no argument"),
        ("pid(y, w=0)", "0", ""),
        ("pid(colour)", "colour", "a category"),
        ("pid(lag(y, 1))", "lag(y, 1)", "not a column"),
        ("offset(x, ap=1)", "ap", "no argument"),
        ("offset(x, 2)", "2", "offset(x)"),
        ("offset(y)", "y", "would leak"),
        ("te(s(x))", "te(s(x))", "at least two"),
        ("te(s(x), offset(u))", "offset(u)", "Use l()"),
        ("c(mean(y, 3))", "mean(y, 3)", "no fixed set"),
    ],
)
def test_a_mistake_is_underlined_and_explained(text, blamed, words):
    with pytest.raises(SpecError) as caught:
        compiled(text)
    _, line, underline, *_ = str(caught.value).splitlines()
    assert line[underline.index("^") : len(underline)] == blamed
    assert words in str(caught.value)


def test_a_product_too_wide_to_solve_is_refused_with_its_size_and_name():
    with pytest.raises(SpecError, match=r"Shrink te\(s\(x\), s\(x\), s\(x\)\), which has 1,009,027,027 columns"):
        forecast("te(s(x, 1000), s(x, 1000), s(x, 1000))", 1, x=range(20), y=range(20))


def test_inputs_may_be_positional_or_listed():
    assert compiled("t(x, others='u | lag(y, 2)')").inputs == compiled("t(x, u, lag(y, 2))").inputs


def test_arguments_come_in_the_documented_order():
    assert EFFECTS["rbf"].arguments()[:3] == ["n_centers", "gamma", "nu"]
    assert EFFECTS["phys"].arguments()[:5] == ["basis", "k", "D0", "D1", "D2"]
    assert compiled("pid(y, 2w, 3)") == compiled("pid(y, d_pen=3, w=2w)")


def test_a_bare_variable_is_a_line_or_a_category():
    assert [str(compiled(text)) for text in ("x", "colour", "month")] == ["l(x)", "c(colour)", "c(month)"]
