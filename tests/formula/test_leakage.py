import random

import pytest

import tamcli
from tests.frames import daily, spec

SCHEMA = {
    "inputs": {
        "x": "known-future",
        "p": {"kind": "observed-past", "delay": 2},
        "size": "static",
        "odd name": "known-future",
    }
}


def load(terms, horizon=7, frequency=None, **more):
    return tamcli.load_spec(spec(f"y ~ {terms}", horizon, SCHEMA | {"frequency": frequency}, **more))


@pytest.mark.parametrize(
    ("leaking", "timing", "legal"),
    [
        ("y", {}, "lag(y, 7)"),
        ("s(p)", {}, "lag(p, 9)"),
        ("lag(y, 6)", {}, "lag(y, 7)"),
        ("log(lag(y, 7))", {"gap": 1}, "lag(y, 8)"),
        ("te(l(x), l(lag(p, 8)))", {}, "lag(p, 9)"),
        ("x | lag(y, 1)", {}, "lag(y, 7)"),
        ("lag(y, 12h)", {"horizon": "1d"}, "lag(y, 1d)"),
        ("lag(y, 1d)", {"horizon": 49, "frequency": "30m"}, "lag(y, 49)"),
        ("lag(p, 1d)", {"horizon": "1d", "frequency": "1h"}, "lag(p, 26)"),
    ],
)
def test_a_leak_is_refused_with_a_spelling_that_is_accepted(leaking, timing, legal):
    with pytest.raises(tamcli.LeakageError, match="would leak the future") as caught:
        load(leaking, **timing)
    assert f"Use {legal} or last(" in str(caught.value)
    load(legal, **timing)


def test_a_leak_that_depends_on_the_frequency_is_refused_once_the_data_is_read():
    with pytest.raises(tamcli.LeakageError, match=r"lag\(y, 10\)"):
        tamcli.fit(spec("y ~ lag(y, 1w)", 10), daily())


@pytest.mark.parametrize(
    ("terms", "underlined", "fix"),
    [
        ("s(xx)", "xx", "Did you mean 'x'"),
        ("spline(x)", "spline", "no effect 'spline'"),
        ("l(lagg(y, 7))", "lagg", "Did you mean 'lag'"),
        ("s(x, kk=3)", "kk", "Did you mean 'k'"),
        ("s(x, k=0)", "0", "greater than or equal to 1"),
        ("s(x, k=3, k=4)", "k", "given twice"),
        ("s(x, extrapolate='liner')", "'liner'", "Did you mean 'linear'"),
        ("l(mean(y))", "mean(y)", "needs 'n'"),
        ("l(mean(y, 2.5))", "2.5", "whole number"),
        ("l(holiday)", "holiday", "schema.holidays"),
        ("x * size", "*", "te(a, b)"),
        ("l(x) | mean(y, 3)", "mean(y, 3)", "no fixed set of values"),
        ("__import__('os')", "__import__", "no effect"),
    ],
)
def test_an_error_underlines_the_fault_and_offers_a_fix(terms, underlined, fix):
    with pytest.raises(tamcli.SpecError) as caught:
        load(terms)
    _, text, marks, *_ = str(caught.value).splitlines()
    assert "".join(letter for letter, mark in zip(text, marks, strict=False) if mark == "^") == underlined
    assert fix in str(caught.value)


@pytest.mark.parametrize(
    ("terms", "limit"),
    [
        ("log(" * 99 + "x" + ")" * 99, "12 deep"),
        ("+".join(["x"] * 600), "500 terms"),
        ("x" * 60_000, "50,000 characters"),
    ],
    ids=["depth", "terms", "length"],
)
def test_a_formula_past_a_limit_is_refused(terms, limit):
    with pytest.raises(tamcli.SpecError, match=limit):
        load(terms)


def test_random_edits_of_a_formula_load_or_get_a_spec_error():
    rng = random.Random(0)
    tokens = "s ( x , k = 5 ) + te ( c ( day_of_week ) , f ( `odd name` , cyclic = True , period = ( 0 , 7 ) ) )"
    tokens += " + l ( lag ( y , 1w ) ) | step"
    tokens = tokens.replace("`odd name`", "`odd_name`").split()
    junk = [
        *tokens,
        "-1",
        "1e999",
        "''",
        "`",
        "9" * 30,
        "0d",
        "None",
        "~",
        "é",
        "\0",
        "[",
        "log",
        "mean",
        "p",
        "size",
        "rbf",
        "t",
    ]
    loaded = 0
    for _ in range(1500):
        edited = list(tokens)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(edited))
            edited[at : at + rng.randint(0, 1)] = rng.choices(junk, k=rng.randint(0, 1))
        try:
            load(" ".join(edited).replace("odd_name", "odd name"), frequency=rng.choice([None, "1d"]))
            loaded += 1
        except tamcli.SpecError:
            pass
    assert 100 < loaded < 1000
