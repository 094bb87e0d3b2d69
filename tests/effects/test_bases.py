"""Each basis and penalty against scipy, a closed form or plain loops."""

from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist, pdist
from scipy.special import eval_chebyt, gamma, kv

from tamcli.errors import DataError
from tests.effects.tools import Term

Z = np.append(np.random.default_rng(0).uniform(-1, 1, 60), [-1, 0, 1])
U = np.random.default_rng(1).permutation(Z)


def assert_same(found, expected):
    assert_allclose(found, expected, atol=1e-10, rtol=1e-10)


def test_a_line_is_the_training_range_scaled_to_plus_and_minus_pi():
    term = Term("l(x)", x=[10, 30])
    assert_same(term.basis([10, 20, 30, 50])[:, 0], np.pi * np.array([-1, 0, 1, 3]))
    assert_same(term.penalty, [[1]])
    assert_same(Term("l(x, scaled=2)").basis(Z)[:, 0], 2 * Z)


def test_a_constant_input_has_z_zero_even_at_other_values():
    assert_same(Term("l(x)", x=[7, 7]).basis([7, 100]), 0)


@pytest.mark.parametrize(("k", "deg", "p"), [(10, 3, 2), (1, 3, 1), (7, 1, 0), (5, 0, 1), (6, 7, 3)])
def test_splines_equal_scipys_inside_and_outside(k, deg, p):
    term = Term(f"s(x, k={k}, deg={deg}, p={p}, extrapolate=continue)")
    knots = -1 + 2 * np.arange(-deg, k + deg + 1) / k
    for z in (Z[:-1], 3 * Z):
        expected = [BSpline.basis_element(knots[i : i + deg + 2], False)(z) for i in range(k + deg)]
        assert_same(term.basis(z), np.nan_to_num(expected).T)
    assert_same(term.basis([1]), term.basis([1 - 1e-13]))
    theta = np.random.default_rng(0).normal(size=k + deg)
    differences = list(theta)
    for _ in range(p):
        differences = [differences[i + 1] - differences[i] for i in range(len(differences) - 1)]
    assert_same(theta @ term.penalty @ theta, sum(d * d for d in differences))


def waves(angle, m):
    return np.column_stack([wave(j * angle) for j in range(1, m + 1) for wave in (np.cos, np.sin)])


def test_fourier_columns_are_half_turns_with_a_sobolev_penalty():
    term = Term("f(x, m=40, s=1.5)")
    assert_same(term.basis(Z), waves(np.pi * Z / 2, 40))
    assert_same(np.diag(term.penalty), [1 + j**3 for j in range(1, 41) for _ in "cs"])


@pytest.mark.parametrize(
    ("text", "seen", "low", "period"),
    [
        ("f(x, m=3, cyclic=True)", [0.5, 4.5], 0.5, 4),
        ("f(x, m=3, cyclic=True)", [1, 2, 12], 1, 12),
        ("f(x, m=3, cyclic=True, period=(0, 360))", [20.5, 90], 0, 360),
        ("f(time_of_day, m=3, cyclic=True)", [0, 23.5], 0, 24),
    ],
)
def test_a_cycle_has_its_period(text, seen, low, period):
    x = low + 2 * period * Z
    assert_same(Term(text, x=seen, time_of_day=seen).basis(x), waves(2 * np.pi * (x - low) / period - np.pi, 3))


def test_polynomials_are_chebyshevs():
    term = Term("p(x, deg=9, s=1)")
    assert_same(term.basis(Z), eval_chebyt(np.arange(1, 10), Z[:, None]))
    assert_same(term.penalty, np.diag(np.arange(1, 10) ** 2))


@pytest.mark.parametrize("levels", [[2, 3, 4, 5], [-1, 0.5, 7, 100]])
def test_levels_are_indicators_and_an_unseen_one_is_their_mean(levels):
    for topo, penalty in [
        ("nominal", np.eye(4)),
        ("ordinal", [[1, -1, 0, 0], [-1, 2, -1, 0], [0, -1, 2, -1], [0, 0, -1, 1]]),
    ]:
        term = Term(f"c(g, topo={topo})", g=levels)
        assert_same(term.basis([*levels, 3.5]), [*np.eye(4), [0.25] * 4])
        assert_same(term.penalty, penalty)
    second = np.array([[1, -2, 1, 0], [0, 1, -2, 1]])
    assert_same(Term("c(g, topo=ordinal, p_order=2)", g=levels).penalty, second.T @ second)


@pytest.mark.parametrize("count", [2, 7, 12])
def test_fourier_levels_wrap_round_and_can_take_any_values(count):
    levels = np.arange(count) + 1
    term = Term("c(g, topo=fourier, p_order=2)", g=levels)
    basis = term.basis(levels)
    assert_same(basis, waves(2 * np.pi * np.arange(count) / count, count // 2))
    assert np.linalg.matrix_rank(np.column_stack([np.ones(count), basis]), tol=1e-9) == count
    assert_same(term.basis([99])[0], basis.mean(0))
    assert_same(np.diag(term.penalty), [1 + j**4 for j in range(1, count // 2 + 1) for _ in "cs"])


def test_more_levels_than_n_cat_is_an_error():
    with pytest.raises(DataError, match="3 levels in the data, but n_cat=2"):
        Term("c(g, n_cat=2)", g=[1, 2, 3])


@pytest.mark.parametrize(
    "texts", [("s(x, k=3, ap=1)", "p(u, deg=2)", "c(g)"), ("f(x, m=1)", "l(u, ap=-2)"), ("phys(x, k=2)", "t(u, 2, 2)")]
)
def test_a_tensor_is_the_kronecker_product_of_its_margins(texts):
    values = dict(zip("xug", (5 * Z, U, np.round(Z)), strict=True))
    margins, term = [Term(text, **values) for text in texts], Term(f"te({', '.join(texts)})", **values)
    bases = [margin.basis(column) for margin, column in zip(margins, values.values(), strict=False)]
    places = list(product(*(range(margin.width) for margin in margins)))
    columns = [np.prod([basis[:, i] for basis, i in zip(bases, place, strict=True)], axis=0) for place in places]
    assert_same(term.basis(*list(values.values())[: len(texts)]), np.transpose(columns))
    expected = np.zeros((len(places), len(places)))
    for axis, margin in enumerate(margins):
        own = 10 ** (margin.effect.ap or 0) * margin.penalty
        for (i, left), (j, right) in product(enumerate(places), repeat=2):
            if left[:axis] + left[axis + 1 :] == right[:axis] + right[axis + 1 :]:
                expected[i, j] += own[left[axis], right[axis]]
    assert_same(term.penalty, expected)


@pytest.mark.parametrize("nu", [None, 0.5, 1.5, 2.5])
def test_radial_bumps_are_gaussian_or_the_bessel_form_of_matern(nu):
    term = Term(f"rbf(x, u, n_centers=12, gamma=3, nu={nu})", x=Z, u=U)
    centres = term.learnt["centres"]
    assert (cdist(centres, np.c_[Z, U]).min(1) < 1e-12).all() and pdist(centres).min() > 0 and len(centres) == 12
    r = cdist(np.c_[U, Z] * 0.9, centres) * np.sqrt(3)
    if nu:
        r *= np.sqrt(2 * nu)
    expected = 2 ** (1 - nu) / gamma(nu) * r**nu * kv(nu, r) if nu else np.exp(-(r**2))
    assert_same(term.basis(0.9 * U, 0.9 * Z), expected)
    assert_same(term.penalty, np.eye(12))


def test_gamma_defaults_to_one_over_the_median_squared_distance():
    assert_same(Term("rbf(x, u)", x=Z, u=U).learnt["gamma"], 1 / np.median(pdist(np.c_[Z, U]) ** 2))


def test_three_values_get_three_centres():
    assert sorted(Term("rbf(x)", x=[1, 2, 3] * 40).learnt["centres"][:, 0]) == [-1, 0, 1]


@pytest.mark.parametrize(("act", "function"), [("relu", lambda a: max(a, 0)), ("cos", np.cos), ("tanh", np.tanh)])
@pytest.mark.parametrize("layers", [1, 3])
def test_neurons_equal_plain_loops(act, function, layers):
    term = Term(f"n(x, others='u', n_neurons=9, act={act}, n_hidden_layers={layers})")
    for found, hidden in zip(term.basis(Z, U), np.c_[Z, U], strict=True):
        for i in range(layers):
            pairs = zip(term.learnt[f"weights{i}"], term.learnt[f"biases{i}"][:, 0], strict=True)
            hidden = [function(np.dot(weights, hidden) + bias) for weights, bias in pairs]
        assert_same(found, np.array(hidden) / 3)
    assert_same(term.penalty, np.eye(9))


def test_wavelets_are_rickers():
    term, grid = Term("w(x, n_scales=3, n_locations=5)"), list(product([0.4, 0.2, 0.1], [-1, -0.5, 0, 0.5, 1]))
    expected = [(1 - ((Z - b) / a) ** 2) * np.exp(-(((Z - b) / a) ** 2) / 2) / np.sqrt(a) for a, b in grid]
    assert_same(term.basis(Z), np.transpose(expected))
    assert_same(term.penalty, np.diag([1 / a**2 for a, _ in grid]))


@pytest.mark.parametrize("text", ["n(x, 20, seed={})", "rbf(x, 20, seed={})", "t(x, 20, seed={})"])
def test_the_seed_alone_decides_a_random_basis(text):
    first, again, other = (Term(text.format(seed)).basis(Z) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("arguments", ["max_depth=3", "max_leaves=6", "max_depth=9", "split_strategy=quantile"])
def test_two_rows_share_a_leaf_when_a_tree_answers_each_question_alike(arguments):
    term = Term(f"t(x, u, n_trees=12, {arguments})", x=Z, u=U)
    trees = term.effect.grow(np.array([Z, U]) if "quantile" in arguments else None)
    basis = term.basis(Z, U)
    assert set(basis.ravel()) == {0, 12**-0.5} and ((basis > 0).sum(1) == 12).all()
    for i, j in combinations(range(0, len(Z), 2), 2):
        alike = [
            all((x[i] < cut) == (x[j] < cut) for x, cuts in zip((Z, U), tree, strict=True) for cut in cuts)
            for tree in trees
        ]
        assert abs(basis[i] @ basis[j] - np.mean(alike)) < 1e-12
    assert_same(term.penalty, np.eye(term.width))


@pytest.mark.parametrize(
    ("text", "leaves"),
    [("t(x, 1, 4)", 5), ("t(x, u, v, 1, 3)", 8), ("t(x, 3, max_leaves=7)", 21), ("t(x, u, 1, max_leaves=13)", 12)],
)
def test_only_leaves_that_can_be_reached_have_a_column(text, leaves):
    term = Term(text)
    points = np.random.default_rng(0).uniform(-1, 1, (len(term.effect.inputs), 3000))
    assert term.width == leaves == term.basis(*points).any(0).sum()


def test_quantile_thresholds_share_skewed_rows_evenly():
    x = np.random.default_rng(0).lognormal(size=1000)
    assert_allclose(Term("t(x, 1, max_leaves=5, split_strategy=quantile)", x=x).basis(x).sum(0), 200, atol=1)
    assert Term("t(x, 1, max_leaves=5)", x=x).basis(x).sum(0)[0] > 900


def test_sp_alpha_penalises_thin_leaves():
    x = np.random.default_rng(0).lognormal(size=1000)
    term = Term("t(x, n_trees=4, sp_alpha=0.5)", x=x)
    counts = (term.basis(x) > 0).sum(0)
    assert_same(term.penalty, np.diag(((counts + 1) / counts.mean()) ** -0.5))


@pytest.mark.parametrize("slope", ["u", "'u'"])
def test_a_linear_tree_is_a_tree_and_its_tensor_with_a_line(slope):
    tree, values = "t(x, n_trees=1, max_depth=4, sp_alpha=1)", {"x": Z**3, "u": U}
    term = Term(f"lt(x, slope={slope}, sp_alpha=1)", **values)
    leaves, slopes = Term(tree, **values), Term(f"te({tree}, l(u))", **values)
    assert_same(term.basis(Z, U), np.hstack([leaves.basis(Z), slopes.basis(Z, U)]))
    assert_same(term.penalty, np.diag([*np.diag(leaves.penalty), *np.diag(slopes.penalty)]))


@pytest.mark.parametrize("text", ["t(x, u)", "t(x, max_leaves=9)", "c(g, topo=ordinal)"])
def test_tables_and_codes_spell_the_basis(text):
    term = Term(text, g=np.arange(150))
    values = [np.arange(160)[::-3]] if text[0] == "c" else [Z, U][: len(term.effect.inputs)]
    pairs = zip(term.effect.tables(term.learnt), term.effect.codes(term.learnt, term.chunk(*values)), strict=True)
    assert_same(np.vstack([table[:, codes] for table, codes in pairs]).T, term.basis(*values))
