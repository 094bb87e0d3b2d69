from dataclasses import dataclass
from functools import cached_property

import pytest

import tamcli
from tamcli.engine import warmup
from tests.blocks import shrink_blocks, shrink_sample
from tests.promises.cases import TRAINED, all_cases, at, make_data

CASES = all_cases()


@dataclass
class Case:
    name: str
    spec: dict
    seed: int

    @cached_property
    def data(self):
        return make_data(self.seed)

    @cached_property
    def model(self):
        return self.fit(self.data)

    @property
    def couples_series(self):
        return "hierarchy" in self.spec

    def fit(self, data, **options):
        return tamcli.fit(self.spec, data, until=at(TRAINED), **options)


@pytest.fixture(scope="session", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in CASES])
def session_case(request):
    return Case(request.param, CASES[request.param], seed=sum(request.param.encode()))


@pytest.fixture
def case(session_case, monkeypatch):
    if session_case.name.startswith("spaced"):
        monkeypatch.setattr(warmup, "MAX_TURNS", 40)
    if session_case.name.startswith("in blocks"):
        shrink_blocks(monkeypatch)
        shrink_sample(monkeypatch, 2)
    return session_case
