import json
import random
from pathlib import Path

import jsonschema
import pytest

import tamcli
from tamcli.spec.document import read_document
from tamcli.spec.plan import make_plan
from tests.frames import spec

GOOD = """\
schema:
  time: date
  target: y
  holidays: NO
  inputs:
    x: known-future
horizon: 7
quantiles: [1e-1, 0.5, 0.9]
models:
  main: {formula: "y ~ s(x, k=5)"}
stack:
  - {kind: conformal, gamma: 0}
backtest:
  start: 2024-01-01
  gates:
    mape: {max: 5}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "spec.yaml").write_text(text, encoding)
        return tamcli.load_spec(tmp_path / "spec.yaml")

    return from_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_mean_what_they_look_like(load, encoding):
    loaded = load(GOOD + "every: 1d\nat: 12:30\n", encoding)
    assert (loaded.data.holidays, loaded.at, loaded.quantiles[0]) == ("NO", "12:30:00", 0.1)
    assert tamcli.load_spec(loaded.to_dict()).to_dict() == loaded.to_dict()


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("horizon", "horizn", 7, "Did you mean 'horizon'"),
        ("horizon: 7", "horizon: true", 7, "not a length of time"),
        ("horizon: 7", "horizon: 010", 7, "not a length of time"),
        ("horizon: 7", "horizon: 999999999", 7, "more than 100,000 steps"),
        ("horizon: 7", "horizon: 7\nhorizon: 8", 8, "duplicate key, first on line 7"),
        ("known-future", "known_future", 6, "Did you mean 'known-future'"),
        ("x: known-future", "x: {kind: known-future, delay: 1}", 6, "only an observed-past input"),
        ("x: known-future", "y: known-future", 6, "already the time, the target or a key"),
        ("holidays: NO", "holidays: XX", 4, "no holidays are known"),
        ("holidays: NO", "timezone: Europe/Pariss", 4, "Did you mean 'Europe/Paris'"),
        ("0.5, 0.9", "0.9, 0.5", 8, "must ascend"),
        ("0.9]", "1]", 8, "less than 1"),
        ("0.9]", ".nan]", 8, "valid number"),
        ('"y ~ s(x, k=5)"', "y ~ s(x, k=5)", 10, "needs quotes"),
        ("s(x, k=5)", "lag(y, 1)", 10, "Use lag(y, 7) or last(y)"),
        ("kind: conformal", "kind: conformel", 12, "Did you mean 'conformal'"),
        ("gamma", "gama", 12, "Did you mean 'gamma'"),
        ("gamma: 0", "of: mian", 12, "Did you mean 'main'"),
        ("2024-01-01", "2024-02-30", 14, "not a time"),
        ("mape", "map", 16, "Did you mean 'mape'"),
        ("  target: y", " target: y", 3, "not valid YAML"),
    ],
)
def test_an_error_gives_the_line_shows_it_and_suggests_a_fix(load, old, new, line, words):
    text = GOOD.replace(old, new)
    with pytest.raises(tamcli.SpecError) as caught:
        load(text)
    message = str(caught.value)
    assert f"spec.yaml:{line}:" in message
    assert words in message
    assert text.splitlines()[line - 1].strip() in message or "^^^" in message
    assert "\n\n" not in message


def test_all_of_a_files_faults_come_at_once(load):
    with pytest.raises(tamcli.SpecError, match=r"(?s)yaml:2:.*yaml:7:.*yaml:12:"):
        load(GOOD.replace("time:", "tme:").replace("horizon: 7", "horizon: 0").replace("gamma: 0", "gamma: -1"))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "expands to over"),
        ("a: &a [*a]", "expands to over"),
        ("a: " + "[" * 1500, "not a YAML spec"),
        ("#" * 300_000, "KiB"),
        ("", "not a spec"),
    ],
    ids=["aliases", "loop", "depth", "size", "empty"],
)
def test_a_spec_past_a_limit_is_refused(load, text, words):
    with pytest.raises(tamcli.SpecError, match=words):
        load(text)


def test_a_tag_runs_no_code(load, tmp_path):
    with pytest.raises(tamcli.SpecError):
        load(GOOD.replace("horizon: 7", f"horizon: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]"))
    assert not (tmp_path / "ran").exists()


def test_random_edits_of_a_spec_load_or_get_a_spec_error(load):
    rng = random.Random(0)
    junk = [*"[]{}:,-&*!|>'\"#\n\t?", "  ", "null", "[[]]", "{a: b}", "1e999", "\0", "-1", "kind", "\\U99999999", "é"]
    refused = 0
    for _ in range(400):
        at = rng.randrange(len(GOOD))
        try:
            load(GOOD[:at] + rng.choice(junk) + GOOD[at + rng.choice([0, 1, 4, 12]) :])
        except tamcli.SpecError:
            refused += 1
    assert 250 < refused < 400


def wiring(**settings):
    return {name: list(stage.reads) for name, stage in make_plan(tamcli.load_spec(spec(**settings))).stages.items()}


def test_layers_read_what_the_design_says_by_default():
    two = {"formula": None, "models": {"a": "y ~ x", "b": "naive"}}
    assert wiring() == {"conformal": ["tam"]}
    assert wiring(calibrate=False) == wiring(quantiles=[]) == {}
    assert wiring(**two) == {"conformal": ["b"]}
    assert wiring(**two, stack=["opera", "opera"]) == {
        "opera": ["a", "b"],
        "opera_2": ["a", "b", "opera"],
        "conformal": ["opera_2"],
    }
    with pytest.raises(tamcli.SpecError, match="Say which"):
        wiring(**two, stack=["conformal"])


def test_the_json_schema_accepts_every_example_and_refuses_a_typo(tam):
    validator = jsonschema.Draft202012Validator(json.loads(tam("json-schema").stdout))
    for path in (Path(__file__).parents[2] / "specs").glob("*.yaml"):
        validator.validate(read_document(path).values)
    assert validator.is_valid(spec(stack=["conformal"]))
    assert not validator.is_valid(spec(stack=[{"kind": "conformal", "gama": 0}]))
