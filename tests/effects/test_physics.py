import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import simpson, solve_ivp

from tests.effects.tools import Term, dense_forecast, forecast, rms


@pytest.mark.parametrize(
    ("basis", "same"), [("spline", "s(x, k=4)"), ("fourier", "f(x, m=4)"), ("neural", "n(x, n_neurons=4, act=tanh)")]
)
def test_the_penalty_is_the_mean_squared_operator_in_the_inputs_units(basis, same):
    term = Term(f"phys(x, basis={basis}, k=4, D0=0.3, D1=-2, D2=5)", x=[10, 22])
    plain, x, h = Term(f"{same[:-1]}, extrapolate=continue)", x=[10, 22]), np.linspace(10, 22, 801), 1e-3
    before, value, after = (plain.basis(x + shift) for shift in (-h, 0, h))
    assert_allclose(term.basis(x), value, atol=1e-12)
    residual = 0.3 * value - 2 * (after - before) / (2 * h) + 5 * (after - 2 * value + before) / h**2
    expected = simpson(residual[:, :, None] * residual[:, None], x=x, axis=0) / 12
    assert_allclose(term.penalty, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("equation", [(4, 0.4, 1), (1, 2, 1), (1, 3, 1), (0, 0, 1), (0, 1, 2), (-1, 0, 1), (0.5, 1, 0)])
@pytest.mark.parametrize(("edge", "end"), [(8, 11), (2, 1)])
def test_outside_the_range_each_column_solves_the_equation(equation, edge, end):
    d0, d1, d2 = equation
    term, plain = (
        Term(f"phys(x, k=3, D0={d0}, D1={d1}, D2={d2}, extrapolate=continue)", x=[2, 8]),
        Term("s(x, k=3)", x=[2, 8]),
    )
    near = plain.basis([edge - 1e-6, edge, edge + 1e-6])
    for column, start in enumerate(zip(near[1], (near[2] - near[0]) / 2e-6, strict=True)):
        rates = (lambda _, f: [f[1], -(d0 * f[0] + d1 * f[1]) / d2]) if d2 else (lambda _, f: -d0 * f / d1)
        expected = solve_ivp(rates, (edge, end), start, rtol=1e-8, atol=1e-10).y[0, -1]
        assert_allclose(term.basis([end])[0, column], expected, atol=1e-5)


def test_a_growing_solution_stops_growing():
    assert_allclose(Term("phys(x, k=3, D0=-1, D1=1, D2=0)").basis([1e9]), 1000 * Term("s(x, k=3)").basis([1]))


@pytest.mark.parametrize(
    "settings",
    [
        "k=40, ap=0",
        "k=150, ap=2",
        "basis=fourier, ap=2",
        "basis=neural, k=60, ap=2",
        "k=40",
        "basis=fourier",
        "basis=neural, k=60",
    ],
)
@pytest.mark.parametrize("unit", [1, 1000])
def test_a_damped_oscillator_is_recovered_from_a_few_points_and_continued(settings, unit):
    rng = np.random.default_rng(0)
    x = np.concatenate([[0, 10], rng.uniform(0, 10, 13), np.linspace(0, 16, 161)])
    truth = 3 + np.exp(-0.15 * x) * np.cos(2 * x + 0.5)
    y = truth + rng.normal(0, 0.03, len(x))
    equation = f"D0={4 + 0.15**2}, D1={0.3 * unit}, D2={unit**2}"
    error = forecast(f"phys(x, {settings}, {equation})", 161, x=unit * x, y=y) - truth[15:]
    inside = x[15:] <= 10
    assert rms(error[inside]) < 0.03 and rms(error[~inside]) < 0.015
    assert rms(truth[15:][~inside] - 3) > 0.1


def test_each_series_is_penalised_on_its_own_range():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (3, 60)) * [[1], [7], [20]]
    y = np.sin(6 * x / x.max(1, keepdims=True)) + rng.normal(0, 0.1, x.shape)
    for text in ("phys(x, k=6, D0=0.1, D1=1, D2=2, ap=-2)", "phys(x, k=6, ap=-2)", "te(phys(x, k=3), s(x, 1), ap=-2)"):
        terms = [Term(text, x=own[:-10]) for own in x]
        expected = [dense_forecast(t.basis(a), t.penalty / 100, b, 10) for t, a, b in zip(terms, x, y, strict=True)]
        assert_allclose(forecast(text, 10, x=x, y=y), np.ravel(expected), atol=1e-5)


@pytest.mark.parametrize("unit", [1e-100, 1e-6, 1e9, 1e90])
def test_a_chosen_penalty_does_not_depend_on_the_units(unit):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 200)
    y = np.sin(x) + rng.normal(0, 0.3, 200)
    assert_allclose(forecast("phys(x)", 20, x=unit * x, y=y), forecast("phys(x)", 20, x=x, y=y), atol=1e-8)
