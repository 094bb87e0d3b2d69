"""The four modes, with slopes from finite differences; and the same bases on torch's tensors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tamcli.effects.registry import EFFECTS
from tests.effects.tools import Term

SMOOTH = [
    "l(x)",
    "s(x)",
    "f(x, m=3)",
    "f(x, m=3, cyclic=True)",
    "p(x)",
    "w(x, 3, 4)",
    "rbf(x, 101, nu=0.5)",
    *(f"rbf(x, u, 9, nu={nu})" for nu in (None, 0.5, 1.5, 2.5)),
    *(f"n(x, u, 20, {act!r}, {layers})" for act in ("relu", "cos", "tanh") for layers in (1, 2)),
    *(f"phys(x, {basis!r}, 5, D0=2, D1=1)" for basis in ("spline", "fourier", "neural")),
    "t(x, u, 3)",
    "lt(x)",
]
OTHERS = ["c(g)", "c(g, topo=fourier)", "te(s(x), c(g), n(u, 3))", "pid(y)", "s(x, deg=0)", "t(x, u, v)"]
POINTS = np.array([[-1.7, 1.2, 4, 0.3, 0.5, 1.1], [0.2, -3, 0.4, 0.1, 2, 1.3]])


def with_mode(text, mode):
    return Term(f"{text[:-1]}, extrapolate={mode})", g=[-1, 0, 1])


@pytest.mark.parametrize("text", SMOOTH)
@pytest.mark.parametrize(
    ("mode", "reach"),
    [("constant", lambda d: 0 * d), ("linear", lambda d: d), ("saturation", lambda d: (1 - np.exp(-2 * d)) / 2)],
)
def test_each_mode_follows_the_outward_slope_at_the_nearest_edge(text, mode, reach):
    free = with_mode(text, "continue")
    z = POINTS[: len(free.effect.inputs)]
    edge = z.clip(-1, 1)
    distance = np.linalg.norm(z - edge, axis=0)
    step = 1e-6 * (z - edge) / np.maximum(distance, 1e-9)
    at = [free.basis(*(edge + i * step)) for i in range(3)]
    slope = (4 * at[1] - 3 * at[0] - at[2]) / 2e-6
    assert_allclose(with_mode(text, mode).basis(*z), at[0] + slope * reach(distance)[:, None], atol=1e-6)


def test_continue_is_the_formula_itself():
    assert_allclose(with_mode("p(x, deg=2)", "continue").basis([3]), [[3, 17]])
    assert_allclose(with_mode("rbf(x)", "continue").basis([30]), 0, atol=1e-30)


@pytest.mark.parametrize("text", ["phys(x, k=5)", *(text for text in SMOOTH if not text.startswith(("l(", "phys")))])
def test_by_default_a_curve_stays_bounded(text):
    term = Term(text)
    assert abs(term.basis(*1e9 * POINTS[: len(term.effect.inputs)])).max() < 10


def test_a_tensors_mode_goes_to_the_margins_that_set_none():
    term = with_mode("te(l(x), l(u, extrapolate=continue))", "constant")
    assert_allclose(term.basis([3], [5]), [[5 * np.pi**2]])


def test_every_effect_is_listed_here():
    assert {text.split("(")[0] for text in SMOOTH + OTHERS} | {"offset"} == set(EFFECTS)


@pytest.mark.parametrize("text", [*SMOOTH, *OTHERS, "offset(x)"])
def test_tensors_give_the_same_basis_as_numpy(text):
    torch = pytest.importorskip("torch")
    modes = ("continue", "constant", "linear", "saturation")
    for term in [Term(text)] if "offset" in text else [with_mode(text, mode) for mode in modes]:
        for values in (np.round(POINTS[[0, 1, 0]], 1), POINTS[[0, 1, 0]] / 4):
            values = values[: len(term.effect.inputs)]
            assert_allclose(term.basis(*values, convert=torch.from_numpy), term.basis(*values), atol=1e-11)
